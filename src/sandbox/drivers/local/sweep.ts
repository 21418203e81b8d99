import * as fs from "node:fs";
import { basename, join } from "node:path";
import { setImmediate as yieldTurn } from "node:timers/promises";
import { abandonedIn, isAbandoned, removeTree } from "./host.ts";
import type { LayerStore } from "./layer-store.ts";
import { findManifest } from "./manifest.ts";

/** Deletes what kills and full disks left behind a day ago or more. Nothing that is under way takes that long. */
export async function sweep(folder: string, store: LayerStore): Promise<void> {
  for (const record of abandonedIn(join(folder, "pins"))) {
    await store.unpin(record, fs.readFileSync(record, "utf8").match(/\w+/g) ?? []);
  }
  for (const path of abandonedIn(join(folder, "scratch"))) await store.discard(path);

  // The rest looks at every disk and layer, which each short command need not do again.
  const stamp = join(folder, "swept");
  if (fs.existsSync(stamp) && !isAbandoned(stamp)) return;
  await sweepLayers(folder, store);
  fs.writeFileSync(stamp, "");
}

async function sweepLayers(folder: string, store: LayerStore): Promise<void> {
  const claims = await claimsOf(join(folder, "disks"));
  if (!claims) return;
  for (const layer of await fs.promises.readdir(join(folder, "layers"))) {
    const users = store.path(layer, "users");
    const claimants = claims.get(layer) ?? new Set();
    // A manifest counts for more than an empty file, which a copy of the folder may have dropped.
    if ([...claimants].some((user) => !fs.existsSync(join(users, user)))) continue;
    if (!fs.existsSync(users)) {
      if (isAbandoned(store.path(layer))) await removeTree(store.path(layer));
      continue;
    }
    const gone = abandonedIn(users).filter((path) => !claimants.has(basename(path)));
    for (const path of gone) await store.release([layer], basename(path));
    // Its maker died before it could join, or its last user as it left.
    if (isAbandoned(users)) await store.release([layer], "nobody");
    await yieldTurn();
  }
}

/** The users of each layer, by the manifests. Nothing if one is damaged, since any layer may then be that disk's. */
async function claimsOf(disks: string): Promise<Map<string, Set<string>> | undefined> {
  const claims = new Map<string, Set<string>>();
  for (const disk of await fs.promises.readdir(disks)) {
    const manifest = findManifest(join(disks, disk));
    if (!manifest) return undefined;
    for (const layer of [...manifest.frozen, manifest.writable]) {
      claims.set(layer, (claims.get(layer) ?? new Set<string>()).add(manifest.user));
    }
    await yieldTurn();
  }
  return claims;
}
