/** Decides which overlayfs layers are worth keeping and mounting. Whatever they lack is sent from the snapshot. */

import { type Layers, MB } from "../sandbox/driver.ts";
import { canSendChanges } from "../snapshots/send-changes.ts";
import type { Snapshots } from "../snapshots/snapshots.ts";
import { EMPTY } from "../snapshots/tree.ts";
import type { Layer } from "./disk-state.ts";

/** A mount's options must fit in 4,096 bytes, and each layer slows look-ups a little. */
export const MAX_LAYERS = 48;
/** Layers may hold this much that has been replaced or deleted since. */
const WASTE = { share: 0.25, bytes: 16 * MB };

/** A checkpoint looks at every path of the upper layer, and a branch copies all its content. */
export const LARGE_UPPER = { entries: 2000, room: 64 * MB };

/** Programs cannot rename a frozen layer's folders, so within a turn only a far larger layer is frozen. */
export const MAX_ENTRIES_IN_TURN = 100_000;

export function isLarge({ entries, room }: { entries: number; room: number }): boolean {
  return entries > LARGE_UPPER.entries || room > LARGE_UPPER.room;
}

export function topOf(layers: Layer[]): string {
  return layers.at(-1)?.snapshot ?? EMPTY;
}

export function roomOf(layers: Layer[]): number {
  return layers.reduce((sum, { room }) => sum + room, 0);
}

/** The most layers from which a guest can be brought to `head`. */
export async function layersToMount(
  snapshots: Snapshots,
  folders: Layers,
  all: Layer[],
  head: string,
): Promise<Layer[]> {
  const damaged = all.findIndex(({ id }) => !folders.isSound(id));
  const layers = all.slice(0, damaged < 0 ? undefined : damaged);
  for (let top = layers.at(-1); top; top = layers.at(-1)) {
    if (top.snapshot === head) break;
    if (top.snapshot !== undefined && !top.canReopen && (await canSendChanges(snapshots, top.snapshot, head))) break;
    layers.pop();
  }
  return layers;
}

/** `liveRoom` is what the files take that are still there. */
export function layersToKeep(layers: Layer[], liveRoom: number): Layer[] {
  if (roomOf(layers) > liveRoom * (1 + WASTE.share) + WASTE.bytes) return [];
  if (layers.length <= MAX_LAYERS) return layers;
  // A large old layer stays until those above it have caught up. The next guest writes the others again, as one.
  const outweighed = layers.findIndex(({ room }, index) => room <= roomOf(layers.slice(index + 1)));
  return layers.slice(0, outweighed < 0 ? MAX_LAYERS / 2 : Math.min(outweighed, MAX_LAYERS / 2));
}

/** The layers of one disk on top of another's, if each disk's are complete. `head` is what they then show. */
export function stackLayers(lower: Stackable, upper: Stackable, head: string): Layer[] {
  const isComplete = [lower, upper].every((disk) => topOf(disk.layers) === disk.head);
  // Overlayfs takes a layer only once.
  const isShared = upper.layers.some(({ id }) => lower.layers.some((layer) => layer.id === id));
  if (!isComplete || isShared) return lower.layers;
  const top = upper.layers.at(-1);
  return [...lower.layers, ...upper.layers.map((layer) => ({ ...layer, snapshot: layer === top ? head : undefined }))];
}

export interface Stackable {
  head: string;
  layers: Layer[];
}
