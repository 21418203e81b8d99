import { setTimeout as sleep } from "node:timers/promises";
import { pollIntervalMs } from "../durability/disk-guard.ts";
import { groupCommit } from "../durability/group-commit.ts";
import { DiskFullError } from "../durability/reserve.ts";
import { type Layers, MB } from "../sandbox/driver.ts";
import type { GuestKeeper } from "./guest-keeper.ts";

/** While the disk stays full for another reason, the sandboxes are not asked more often than this. */
const REST_MS = 1000;
/** A guest that takes longer to count its changes has a great many, or has been stopped. */
const COUNT_MS = 10_000;

/** Throws unless layers can take this much more. A little is always allowed, since it may be what cleans up. */
export function requireRoom(layers: Layers | undefined, bytes: number): void {
  if (layers && bytes > MB && bytes > layers.spareBytes()) throw new DiskFullError();
}

/** Once the disk's reserve is being used, ends the guests that have written most since their last checkpoint. */
export class SpaceWatch {
  private timer?: NodeJS.Timeout;
  private isClosed = false;

  constructor(
    private readonly layers: Layers | undefined,
    private readonly keepers: () => GuestKeeper[],
  ) {
    if (layers) this.timer = setTimeout(() => this.look(layers)).unref();
  }

  /** Resolves once there is room again, or no guest is to blame. */
  readonly makeRoom = groupCommit(async () => {
    const isFull = (): boolean => (this.layers?.spareBytes() ?? 0) < 0;
    if (!isFull()) return;
    const writers = await Promise.all(this.keepers().map(measure));
    for (const { bytes, drop } of writers.sort((a, b) => b.bytes - a.bytes)) if (bytes > MB && isFull()) await drop();
  });

  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
  }

  private async look(layers: Layers): Promise<void> {
    const spare = layers.spareBytes();
    if (spare < 0) await this.makeRoom();
    if (this.isClosed) return;
    this.timer = setTimeout(() => this.look(layers), spare < 0 ? REST_MS : pollIntervalMs(spare)).unref();
  }
}

async function measure(keeper: GuestKeeper): Promise<{ bytes: number; drop(): Promise<void> }> {
  const { running } = keeper;
  const counting = running?.mayHaveChanged ? running.tracker.growth().catch(() => 0) : 0;
  const bytes = await Promise.race([counting, sleep(COUNT_MS, Number.MAX_SAFE_INTEGER, { ref: false })]);
  return { bytes, drop: () => keeper.drop(running, new DiskFullError()).catch(() => {}) };
}
