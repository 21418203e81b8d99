import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { DiskGuard } from "../../durability/disk-guard.ts";
import { bytesOfPath } from "../../protocol/file-state.ts";
import { encodeFrames, type Frame } from "../../protocol/frames.ts";
import { errno } from "../failure.ts";
import { KERNEL_FOLDERS } from "../files.ts";
import type { Requests, ScanSummary, Usage } from "../messages.ts";
import { others } from "../stop-others.ts";
import { applyChanges } from "./apply-changes.ts";
import { statsOf, unlessGone } from "./file-states.ts";
import { Ledger, type Scan } from "./ledger.ts";
import { cgroupCounter, commandLines, countThreads, deletedOpenBytes, filesMappedBy, killOthers } from "./processes.ts";
import { framesOf } from "./send-changes.ts";

/** The guest itself has a dozen threads, and a command needs a few processes. */
const SPARE_PROCESSES = 24;
/** A write this small is taken even on a full disk, since it may be the script that cleans up. */
const SMALL_FILE_BYTES = 64 * 1024;
const OWN_RUN_FOLDER = /^(berth|berth-ca|berth-pristine|lock)$/;

/** Follows the sandbox's files from one checkpoint to the next, and holds it to its limits. */
export class Tracker {
  private readonly ledger: Ledger;
  private readonly guard: DiskGuard;
  private unconfirmed?: Scan;
  private savedBytes = 0;
  private diskKills = 0;
  private processKills = 0;
  private isWatching = false;

  constructor(private readonly options: Requests["track"]) {
    this.ledger = new Ledger(options.views, new Set([...KERNEL_FOLDERS, "/run", ...mountedFiles()]));
    const count = async (): Promise<number> => this.savedBytes + (await this.growth());
    this.guard = new DiskGuard("/", options.limitBytes, count, () => {
      if (others().length > 0) this.diskKills++;
      void killOthers();
    });
  }

  apply(changes: AsyncIterable<Buffer>): Promise<void> {
    return applyChanges(changes, this.ledger.skipped);
  }

  /** Takes the files as they are now for the snapshot. Resolves with the room that the scan looked at. */
  async accept(request: Requests["confirm"]): Promise<number> {
    this.unconfirmed = await this.ledger.scan();
    const { room } = this.unconfirmed;
    this.confirm(request);
    return room;
  }

  async changes({ endsProcesses }: Requests["changes"]): Promise<AsyncIterable<Buffer>> {
    const processes = commandLines();
    if (endsProcesses) await killOthers();
    const running = others();
    const scan = await this.ledger.scan(new Set(running.flatMap(filesMappedBy)));
    this.unconfirmed = scan;
    const isAlone = running.length === 0;
    const { entries, room } = scan;
    const summary: ScanSummary = { processes, isAlone, canRestart: isAlone && !hasFilesInMemory(), entries, room };
    const { upper } = this.ledger;
    return encodeFrames(
      (function* (): Generator<Frame> {
        yield summary;
        yield* framesOf(scan, upper);
      })(),
    );
  }

  /** The host has stored the last changes. Until it says so, each scan finds them again. */
  confirm({ usedBytes }: Requests["confirm"]): void {
    this.unconfirmed?.commit();
    this.unconfirmed = undefined;
    this.savedBytes = usedBytes;
    this.guard.record(usedBytes);
  }

  async growth(): Promise<number> {
    return (await this.ledger.scan()).growth + deletedOpenBytes();
  }

  /** Watches for as long as any process could write. */
  async watch(): Promise<void> {
    if (this.isWatching) return;
    this.isWatching = true;
    do {
      await sleep(this.guard.waitMs());
      await this.guard.poll();
    } while (others().length > 0);
    this.isWatching = false;
  }

  /** Background processes must leave room for a command, which could not even end them otherwise. */
  async makeRoomForCommand(): Promise<void> {
    const threads = countThreads(others());
    if (threads === 0 || threads < this.options.limitProcesses - SPARE_PROCESSES) return;
    this.processKills++;
    await killOthers();
  }

  async usage(): Promise<Usage> {
    await this.makeRoomForCommand();
    await this.guard.poll(this.isOver);
    return {
      isOverDiskLimit: this.isOver,
      diskKills: this.diskKills,
      processKills: this.processKills,
      memoryKills: cgroupCounter(["memory.events", "memory/memory.oom_control"], "oom_kill"),
      refusedForks: cgroupCounter(["pids.events", "pids/pids.events"], "max"),
    };
  }

  async requireRoom(bytes = Number.POSITIVE_INFINITY): Promise<void> {
    if (bytes <= SMALL_FILE_BYTES || !(await this.usage()).isOverDiskLimit) return;
    throw errno("ENOSPC", "The environment is over its disk limit. Delete files first.");
  }

  private get isOver(): boolean {
    return this.guard.usedBytes >= this.options.limitBytes;
  }
}

function hasFilesInMemory(): boolean {
  const names = (folder: string): string[] => unlessGone(() => readdirSync(folder)) ?? [];
  return (
    [...names("/dev/shm"), ...names("/run/lock")].length > 0 ||
    !names("/run").every((name) => OWN_RUN_FOLDER.test(name))
  );
}

/** Such as /etc/hosts, which the platform writes for each container. */
function mountedFiles(): string[] {
  const mounts = readFileSync("/proc/self/mounts", "latin1").split("\n");
  return mounts.flatMap((line) => line.split(" ")[1] ?? []).filter((path) => statsOf(bytesOfPath(path))?.isFile());
}
