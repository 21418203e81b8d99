import { writeFileSync } from "node:fs";
import type { DiskSize } from "../../driver.ts";
import { readKernelFile } from "./host.ts";
import { type LayerStore, PARTS } from "./layer-store.ts";
import { lowerFolders, mountOverlay } from "./outer-stage.ts";

const PLACES = { root: "/a", usr: "/b" };

/** Runs a script in an outer stage, where no file mode can hide anything. */
export type RunScript = (script: string) => Promise<string>;

/** In KiB, each layer's own. A frozen layer is measured only once. */
export async function frozenSizes(layers: string[], store: LayerStore, run: RunScript): Promise<number[]> {
  const sizes = new Map(layers.map((layer) => [layer, Number(readKernelFile(store.path(layer, "size")))]));
  const unknown = layers.filter((layer) => !sizes.get(layer));
  const lines = unknown.length > 0 ? (await run(unknown.map(layerTotal).join("\n"))).split("\n") : [];
  for (const [index, layer] of unknown.entries()) {
    const size = Number.parseInt(lines[index] ?? "", 10);
    sizes.set(layer, size);
    writeFileSync(store.path(layer, "size"), String(size));
  }
  return [...sizes.values()];
}

/** In KiB, what a disk holds beyond the base image. Below `limitKb`, files that were replaced may be counted too. */
export async function diskUsage(
  { frozen, writable }: { frozen: string[]; writable: string },
  limitKb: number,
  store: LayerStore,
  run: RunScript,
): Promise<number> {
  const written = store.isEmpty(writable) ? 0 : Number.parseInt(await run(layerTotal(writable)), 10);
  const stored = (await frozenSizes(frozen, store, run)).reduce((sum, size) => sum + size, written);
  if (stored < limitKb || frozen.length === 0) return stored;
  // Deleting a file of a frozen layer frees nothing, but it must bring the disk back under its limit.
  const mounts = PARTS.map((part) => mountOverlay(PLACES[part], lowerFolders([...frozen, writable], part)));
  return Number.parseInt(await run([...mounts, total(Object.values(PLACES))].join("\n")), 10);
}

/** What the layers show together, bottom first. */
export async function countFiles(layers: string[], run: RunScript): Promise<DiskSize> {
  if (layers.length === 0) return { files: 0, bytes: 0 };
  const mounts = layers.length > 1 ? PARTS.map((part) => mountOverlay(PLACES[part], lowerFolders(layers, part))) : [];
  const folders = layers.length > 1 ? Object.values(PLACES) : PARTS.map((part) => `${layers[0]}/${part}`);
  const find = `find ${folders.join(" ")} -type f 2>/dev/null`;
  const counts = [`${find} -printf . | wc -c`, `${find} -print0 | du -blc --files0-from=- 2>/dev/null | tail -n 1`];
  const [files = 0, bytes = 0] = (await run([...mounts, ...counts].join("\n"))).match(/\d+/g)?.map(Number) ?? [];
  return { files, bytes };
}

function layerTotal(layer: string): string {
  return total(PARTS.map((part) => `${layer}/${part}`));
}

/** Files vanish while a sandbox runs, so errors are expected. */
function total(folders: string[]): string {
  return `du -skc ${folders.join(" ")} 2>/dev/null | tail -n 1`;
}
