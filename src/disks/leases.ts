import { setMaxListeners } from "node:events";
import { Semaphore } from "../concurrency/semaphore.ts";
import { BerthError } from "../protocol/errors.ts";
import type { DiskLocks } from "./disk-locks.ts";
import { Lease } from "./lease.ts";
import type { SandboxParts } from "./running-guest.ts";
import { WorkingCopy } from "./working-copy.ts";

/** A process that only has an idle sandbox on the disk gives it up well within this. */
const BUSY_AFTER_MS = 1000;

export interface WaitOptions {
  signal?: AbortSignal;
  /** It is called once if somebody else is using the disk. */
  onWait?(): void;
}

/** What this process has of a disk. It exists while somebody has or awaits a lease, or the sandbox runs. */
interface OpenDisk {
  name: string;
  queue: Semaphore;
  lease?: Lease;
  /** It is set while this process holds the disk's lock. */
  copy?: WorkingCopy;
  /** The sandbox counts against the cap, and may run. */
  hasSlot: boolean;
  /** The disk is given up when the present lease ends. */
  isWanted: boolean;
  /** They keep the disk in this process, without a lease. */
  visitors: number;
  /** These of the visitors use the sandbox. */
  readers: number;
  /** It is aborted, and replaced, whenever the sandbox starts. */
  started: AbortController;
}

/** Says who may use each disk now, and which sandboxes stay alive between leases. */
export class Leases {
  private readonly disks = new Map<string, OpenDisk>();
  /** The longest idle comes first. */
  private readonly idle = new Map<OpenDisk, NodeJS.Timeout>();
  private readonly slots: Semaphore;
  private readonly closing = new AbortController();
  private stopping = 0;

  constructor(
    private readonly parts: SandboxParts,
    private readonly locks: DiskLocks,
    private readonly options: { idleMs: number; maxAlive: number },
  ) {
    this.slots = new Semaphore(options.maxAlive);
    setMaxListeners(Number.POSITIVE_INFINITY, this.closing.signal);
  }

  /** Those whose guests run, idle ones included. */
  get running(): WorkingCopy[] {
    return [...this.disks.values()].flatMap(({ copy }) => (copy?.keeper.running ? copy : []));
  }

  /** Counts the sandboxes that run or are starting. */
  get alive(): number {
    return [...this.disks.values()].filter(({ hasSlot }) => hasSlot).length;
  }

  isIdle(name: string): boolean {
    return this.disks.get(name)?.queue.isFree ?? true;
  }

  /** Waits for the sole use of a disk, first within this process and then among processes. */
  async acquire(name: string, options: WaitOptions = {}): Promise<Lease> {
    const signal = AbortSignal.any([this.closing.signal, ...(options.signal ? [options.signal] : [])]);
    signal.throwIfAborted();
    const disk = this.open(name);
    const { onWait } = options;
    if (disk.lease) onWait?.();
    const timer = disk.lease ? undefined : onWait && setTimeout(onWait, BUSY_AFTER_MS);
    try {
      await disk.queue.acquire(signal).catch((error) => {
        void this.tidy(disk);
        throw error;
      });
      const copy = await this.lock(disk, signal).catch((error) => this.end(disk).then(() => Promise.reject(error)));
      disk.lease = new Lease(copy, {
        start: () => this.start(disk, copy, signal),
        stop: () => this.stop(disk),
        end: () => this.end(disk),
      });
      return disk.lease;
    } finally {
      clearTimeout(timer);
    }
  }

  /**
   * Keeps a disk from other processes until `leave`, while leases come and go in this one. With `needsSandbox`, it joins
   * the sandbox if that is alive, whoever has the lease, and else starts it.
   */
  async visit(
    name: string,
    needsSandbox: boolean,
    options: WaitOptions = {},
  ): Promise<{ copy: WorkingCopy; leave(): void }> {
    const disk = this.open(name);
    disk.visitors++;
    disk.readers += Number(needsSandbox);
    const leave = (): void => {
      disk.visitors--;
      disk.readers -= Number(needsSandbox);
      // Otherwise the end of the present lease decides what becomes of the sandbox.
      if (!disk.lease) void this.tidy(disk);
    };
    try {
      if (disk.queue.isFree && disk.copy) await disk.copy.disk.isStillOurs();
      while (!disk.copy || disk.copy.disk.isLost || (needsSandbox && !disk.hasSlot)) {
        await this.leaseForVisit(disk, needsSandbox, options);
      }
      if (needsSandbox) disk.copy.wake();
      return { copy: disk.copy, leave };
    } catch (error) {
      leave();
      throw error;
    }
  }

  /** Turns away those who wait, and stops every sandbox, leased ones too. */
  async close(): Promise<void> {
    this.closing.abort(new BerthError("aborted", "Berth is shutting down."));
    await Promise.all([...this.disks.values()].flatMap((disk) => [disk.lease?.release(), this.tidy(disk)]));
    this.locks.close();
  }

  /** Stops waiting as soon as somebody else's lease starts the sandbox. */
  private async leaseForVisit(disk: OpenDisk, needsSandbox: boolean, options: WaitOptions): Promise<void> {
    const started = disk.started.signal;
    const signal = AbortSignal.any([started, ...(options.signal ? [options.signal] : [])]);
    let lease: Lease | undefined;
    try {
      lease = await this.acquire(disk.name, { ...options, signal });
      if (needsSandbox) await lease.start();
    } catch (error) {
      if (!started.aborted) throw error;
    } finally {
      await lease?.release();
    }
  }

  private open(name: string): OpenDisk {
    const disk = this.disks.get(name) ?? {
      name,
      queue: new Semaphore(1),
      hasSlot: false,
      isWanted: false,
      visitors: 0,
      readers: 0,
      started: new AbortController(),
    };
    this.disks.set(name, disk);
    this.endIdleness(disk);
    return disk;
  }

  private async lock(disk: OpenDisk, signal: AbortSignal): Promise<WorkingCopy> {
    if (disk.copy && !(await disk.copy.disk.isStillOurs())) await this.unlock(disk);
    if (!disk.copy) {
      const locked = await this.locks.acquire(disk.name, signal, () => this.giveUp(disk));
      disk.copy = new WorkingCopy(this.parts, locked, () => disk.readers > 0);
    }
    signal.throwIfAborted();
    disk.copy.keeper.setIdle(false);
    return disk.copy;
  }

  private async unlock(disk: OpenDisk): Promise<void> {
    const stopped = this.stop(disk);
    const { copy } = disk;
    disk.copy = undefined;
    await stopped;
    if (copy) await this.locks.release(disk.name);
    disk.isWanted = false;
  }

  /** Waits for a slot, but not for the guest to boot. */
  private async start(disk: OpenDisk, copy: WorkingCopy, signal: AbortSignal): Promise<void> {
    if (!disk.hasSlot) {
      const admitted = this.slots.acquire(signal);
      const longestIdle = [...this.idle.keys()].find(({ hasSlot }) => hasSlot);
      if (longestIdle && this.isSlotNeeded) this.giveUp(longestIdle);
      await admitted;
      disk.hasSlot = true;
    }
    signal.throwIfAborted();
    copy.wake();
    disk.started.abort();
    disk.started = new AbortController();
  }

  private async stop(disk: OpenDisk): Promise<void> {
    const { copy, hasSlot } = disk;
    disk.hasSlot = false;
    this.stopping += Number(hasSlot);
    // What could not be saved is recovered, or reported, when the disk is next used.
    await (copy?.disk.isLost ? copy.discard() : copy?.stop())?.catch(() => {});
    this.stopping -= Number(hasSlot);
    if (hasSlot) this.slots.release();
  }

  /** Takes a turn only to decide what becomes of the disk. */
  private tidy(disk: OpenDisk): Promise<void> {
    return disk.queue.acquire().then(() => this.end(disk));
  }

  private async end(disk: OpenDisk): Promise<void> {
    disk.lease = undefined;
    this.endIdleness(disk);
    const isOver = this.closing.signal.aborted || disk.copy?.disk.isLost;
    if (isOver || (disk.isWanted && disk.visitors === 0)) await this.unlock(disk);
    else if (!disk.hasSlot || (this.isSlotNeeded && disk.readers === 0)) await this.stop(disk);
    const isUnused = (): boolean => disk.queue.waiting === 0 && disk.visitors === 0;
    if (isUnused() && !disk.hasSlot) await this.unlock(disk);
    if (isUnused() && !disk.copy && this.disks.get(disk.name) === disk) this.disks.delete(disk.name);
    else if (isUnused() && disk.copy) {
      disk.copy.keeper.setIdle(true);
      this.idle.set(disk, setTimeout(() => this.giveUp(disk), Math.min(this.options.idleMs, 2 ** 31 - 1)).unref());
    }
    disk.queue.release();
  }

  /** Stops the sandbox and unlocks the disk: now if it is idle, or else after the present lease. */
  private giveUp(disk: OpenDisk): void {
    disk.isWanted = true;
    if (!this.endIdleness(disk)) return;
    void disk.queue.acquire();
    void this.end(disk);
  }

  private endIdleness(disk: OpenDisk): boolean {
    clearTimeout(this.idle.get(disk));
    return this.idle.delete(disk);
  }

  private get isSlotNeeded(): boolean {
    return this.slots.waiting > this.stopping;
  }
}
