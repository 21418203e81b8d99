import type { Limits } from "../../../driver.ts";
import { LIMIT_NOTES } from "../../../limit-notes.ts";
import type { Cgroups } from "./cgroups.ts";
import { DiskWatch } from "./disk-watch.ts";
import { agentProcesses, kill, memoryBoundKb, memoryKb } from "./process-tree.ts";

/** Enforces on one sandbox the limits that the kernel does not, and tells which limits were hit. */
export class LimitWatch {
  private readonly disk: DiskWatch;
  private readonly told = { memoryKills: 0, refusedForks: 0 };
  private killedForMemory = false;
  private killedForDisk = false;
  private ended = false;

  constructor(
    private readonly scriptPid: Promise<number | undefined>,
    private readonly limits: Limits,
    private readonly cgroups: Cgroups,
    disk: { folder: string; measureKb: () => Promise<number> },
  ) {
    this.disk = new DiskWatch(disk.folder, limits.diskMb * 1024, disk.measureKb, () => this.stopWriters());
  }

  async poll(idle: boolean): Promise<void> {
    if (!this.cgroups.controllers.includes("memory")) await this.pollMemory();
    await this.disk.poll(idle);
  }

  async isOverDiskLimit(): Promise<boolean> {
    if (!this.ended) await this.disk.refresh();
    return this.disk.isOver;
  }

  async takeNotes(): Promise<string[]> {
    const notes: string[] = [];
    const overDiskLimit = await this.isOverDiskLimit();
    if (this.hasRisen("memoryKills") || this.killedForMemory) notes.push(LIMIT_NOTES.memory(this.limits));
    if (this.hasRisen("refusedForks")) notes.push(LIMIT_NOTES.processes(this.limits));
    if (this.killedForDisk) notes.push(LIMIT_NOTES.diskKill());
    if (overDiskLimit) notes.push(LIMIT_NOTES.overDisk(this.limits));
    this.killedForMemory = this.killedForDisk = false;
    return notes;
  }

  /** Call before the cgroups are removed. */
  async end(): Promise<void> {
    this.ended = true;
    this.killedForMemory ||= this.hasRisen("memoryKills");
    await this.disk.settled();
  }

  private hasRisen(counter: keyof LimitWatch["told"]): boolean {
    const before = this.told[counter];
    this.told[counter] = Math.max(before, this.cgroups[counter]());
    return this.told[counter] > before;
  }

  private async pollMemory(): Promise<void> {
    const scriptPid = await this.scriptPid;
    const limitKb = this.limits.memoryMb * 1024;
    if (!scriptPid || this.ended || memoryBoundKb(scriptPid) <= limitKb) return;
    const users = agentProcesses(scriptPid)
      .map((pid) => ({ pid, kb: memoryKb(pid) }))
      .sort((a, b) => b.kb - a.kb);
    let totalKb = users.reduce((sum, { kb }) => sum + kb, 0);
    for (const { pid, kb } of users) {
      if (totalKb <= limitKb) break;
      kill(pid);
      totalKb -= kb;
      this.killedForMemory = true;
    }
  }

  private async stopWriters(): Promise<void> {
    const scriptPid = await this.scriptPid;
    if (!scriptPid || this.ended) return;
    for (const pid of agentProcesses(scriptPid)) {
      kill(pid);
      this.killedForDisk = true;
    }
  }
}
