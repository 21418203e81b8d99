/**
 * Turns the disks of format 0.1, which were lists of layers, into snapshots. Nothing old is deleted until every disk has
 * its row, and each finished layer is remembered, so a process that is killed midway only has to be started again.
 */

import { createHash } from "node:crypto";
import type { DiskState, Layer } from "../../../disks/disk-state.ts";
import type { Disks } from "../../../disks/disks.ts";
import { layersToKeep } from "../../../disks/layer-plan.ts";
import type { RunningGuest, SandboxParts } from "../../../disks/running-guest.ts";
import { BerthError, messageOf } from "../../../protocol/errors.ts";
import { totalsOf } from "../../../snapshots/entry.ts";
import { EMPTY } from "../../../snapshots/tree.ts";
import type { Log } from "../../log.ts";

/** Processes that start together take turns by this disk's lease. It also starts the names of what is remembered. */
export const UPGRADE = "upgrade:";
/** No limit may refuse what is stored already. */
const UNLIMITED_MB = 2 ** 30;

export interface OldDisk extends Pick<DiskState, "image" | "isMidTurn"> {
  name: string;
  /** Bottom first. */
  layers: string[];
}

/** Where one driver kept its disks. */
export interface OldDisks {
  list(): Promise<OldDisk[]>;
  /** Yields, for each layer from `start` on, a guest whose changes are that layer. It stops its guests. */
  open(parts: SandboxParts, disk: OldDisk, start: number, snapshotBelow: () => string): AsyncIterable<RunningGuest>;
  /** Deletes the old form, but for what the `lost` disks need, in case their missing parts turn up. */
  remove(upgraded: OldDisk[], lost: OldDisk[]): Promise<void>;
}

export async function upgradeDisks(
  disks: Disks,
  old: OldDisks,
  store: { flush(): Promise<void> },
  { log, onUpgrade }: { log: Log; onUpgrade?(left: number): void },
): Promise<void> {
  const { snapshots } = disks;
  await disks.create(UPGRADE).catch(() => {});
  await disks.withLease(UPGRADE, async () => {
    const all = await old.list();
    const lost: OldDisk[] = [];
    for (const [index, disk] of all.entries()) {
      if (await disks.options.store.disks.find(disk.name)) continue;
      log.info({ disk: disk.name, left: all.length - index }, "upgrading a disk");
      onUpgrade?.(all.length - index);
      await upgradeDisk(disks, old, disk).catch((cause: unknown) => {
        // The storage had lost part of it already, and it stays as unusable as it was.
        if (cause instanceof BerthError && cause.code === "not_found") return lost.push(disk);
        const message = `The files of ${disk.name} could not be upgraded: ${messageOf(cause)}\nNothing is lost. Start Berth again to go on.`;
        throw new BerthError("failed_precondition", message, { cause });
      });
    }
    for (const { name } of lost) log.error({ disk: name }, "a disk was not upgraded, because part of it is missing");
    await store.flush();
    for (const holder of await snapshots.objects.rows.holders(UPGRADE)) await snapshots.hold(holder, []);
    await old.remove(
      all.filter((disk) => !lost.includes(disk)),
      lost,
    );
  });
}

async function upgradeDisk(disks: Disks, old: OldDisks, disk: OldDisk): Promise<void> {
  const { snapshots, options } = disks;
  // Forks share their lower layers, and so also the snapshots of those.
  const holderOf = (count: number): string =>
    UPGRADE + createHash("sha256").update(disk.layers.slice(0, count).join()).digest("hex");
  const made: string[] = [];
  for (const _ of disk.layers) {
    const [known] = await snapshots.objects.rows.heldBy(holderOf(made.length + 1));
    if (!known) break;
    made.push(known);
  }
  const parts = { driver: options.driver, snapshots, limits: { ...options.limits, diskMb: UNLIMITED_MB } };
  const top = (): string => made.at(-1) ?? EMPTY;
  for await (const guest of made.length < disk.layers.length ? old.open(parts, disk, made.length, top) : []) {
    await guest.capture({}, (snapshot) => snapshots.hold(holderOf(made.length + 1), [snapshot]));
    made.push(guest.snapshot);
  }

  const layers: Layer[] = [];
  for (const [index, id] of options.driver.layers ? disk.layers.entries() : []) {
    const layer = { id, snapshot: made[index] ?? EMPTY, room: 0 };
    for await (const [, , entry] of snapshots.compare(made[index - 1] ?? EMPTY, layer.snapshot))
      layer.room += totalsOf(entry).room;
    await snapshots.hold(UPGRADE + id, [await snapshots.objects.addLayer(id)]);
    layers.push(layer);
  }
  const { image, isMidTurn } = disk;
  const kept = layersToKeep(layers, (await snapshots.totals(top())).room);
  await disks.insert(disk.name, { head: top(), image, isMidTurn, layers: kept, notices: [], processes: [] });
}
