import { statfsSync } from "node:fs";

/** What a disk that is over its limit may still grow by, since deleting takes room too. */
export const SLACK_BYTES = 1024 * 1024;
const FASTEST_BYTES_PER_MS = 2 * 1024 * 1024;
const POLL_MS = { least: 20, most: 500 };
/** Keeps counting a large disk to a small share of the time. */
const REST_FACTOR = 2;

/** About as long as the fastest writer needs to use this room up. */
export function pollIntervalMs(roomBytes: number): number {
  return Math.max(Math.min(roomBytes / FASTEST_BYTES_PER_MS, POLL_MS.most), POLL_MS.least);
}

/** Stops the writers when files grow past a limit. Counting is slow, so it waits until the filesystem has lost enough room. */
export class DiskGuard {
  usedBytes = 0;
  private allowedBytes = Number.POSITIVE_INFINITY;
  private lostBytes = 0;
  private freeBytes: number;
  private countedAt = performance.now();
  private restsUntil = 0;

  constructor(
    private readonly folder: string,
    private readonly limitBytes: number,
    private readonly count: () => Promise<number>,
    private readonly stopWriters: () => void,
    /** Growth can hide behind what others free, so a count is due after this long in any case. */
    private readonly recountMs = 60_000,
  ) {
    this.freeBytes = this.readFreeBytes();
  }

  waitMs(): number {
    return Math.max(pollIntervalMs(this.limitBytes - this.usedBytes), this.restsUntil - performance.now());
  }

  /** It costs one system call while the disk is far from its limit. */
  async poll(isUrgent = false): Promise<void> {
    const before = this.freeBytes;
    this.freeBytes = this.readFreeBytes();
    this.lostBytes += Math.max(before - this.freeBytes, 0);
    const startedAt = performance.now();
    const mayBeFull = this.lostBytes >= Math.max((this.limitBytes - this.usedBytes) / 2, SLACK_BYTES);
    if (!mayBeFull && !isUrgent && startedAt - this.countedAt < this.recountMs) return;
    this.lostBytes = 0;
    // After a failure, the next count tries again.
    this.record(await this.count().catch(() => this.usedBytes));
    this.countedAt = performance.now();
    this.restsUntil = this.countedAt + (this.countedAt - startedAt) * REST_FACTOR;
  }

  /** A disk may be over its limit from the start, and the first command may be the one that cleans up. */
  record(usedBytes: number): void {
    const hasGrown = usedBytes > this.allowedBytes;
    if (hasGrown) this.stopWriters();
    const allowed = Math.max(usedBytes, this.limitBytes) + SLACK_BYTES;
    this.allowedBytes = hasGrown ? allowed : Math.min(allowed, this.allowedBytes);
    this.usedBytes = usedBytes;
  }

  private readFreeBytes(): number {
    const { bfree, bsize } = statfsSync(this.folder);
    return bfree * bsize;
  }
}
