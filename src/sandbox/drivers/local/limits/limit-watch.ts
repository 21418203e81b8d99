import { kill } from "../../../../concurrency/processes.ts";
import { DiskGuard } from "../../../../durability/disk-guard.ts";
import { hardDiskLimit, type Limits } from "../../../driver.ts";
import { LIMIT_NOTES } from "../../../limit-notes.ts";
import type { Cgroups } from "./cgroups.ts";
import { agentProcesses, memoryBoundKb, memoryKb } from "./process-tree.ts";

const RECOUNT_MS = 10 * 60_000;

/** Enforces on one sandbox the limits that the kernel does not, and tells which limits were hit. */
export class LimitWatch {
  /** The guest holds the agent to the disk limit. This ends a sandbox whose guest has been stopped or taken over. */
  readonly disk: DiskGuard;
  private counting?: Promise<void>;
  private readonly told = { memoryKills: 0, refusedForks: 0 };
  private killedForMemory = false;
  private killedForDisk = false;
  private ended = false;

  constructor(
    private readonly scriptPid: Promise<number | undefined>,
    private readonly limits: Limits,
    private readonly cgroups: Cgroups,
    disk: { folder: string; count: () => Promise<number> },
  ) {
    this.disk = new DiskGuard(disk.folder, hardDiskLimit(limits), disk.count, () => void this.endSandbox(), RECOUNT_MS);
  }

  async poll(): Promise<void> {
    if (!this.cgroups.controllers.includes("memory")) await this.pollMemory();
    this.counting ??= this.disk.poll().finally(() => (this.counting = undefined));
    await this.counting;
  }

  takeNotes(): string[] {
    const notes: string[] = [];
    if (this.hasRisen("memoryKills") || this.killedForMemory) notes.push(LIMIT_NOTES.memory(this.limits));
    if (this.hasRisen("refusedForks")) notes.push(LIMIT_NOTES.processes(this.limits));
    if (this.killedForDisk) notes.push(LIMIT_NOTES.diskKill());
    this.killedForMemory = this.killedForDisk = false;
    return notes;
  }

  /** Call before the cgroups are removed. */
  async end(): Promise<void> {
    this.ended = true;
    this.killedForMemory ||= this.hasRisen("memoryKills");
    await this.counting;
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

  private async endSandbox(): Promise<void> {
    const scriptPid = await this.scriptPid;
    if (!scriptPid || this.ended) return;
    this.killedForDisk = true;
    kill(scriptPid);
  }
}
