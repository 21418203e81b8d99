import { once } from "node:events";
import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Part } from "../layer-folders.ts";
import { quote, spawnStage } from "./outer-stage.ts";

/**
 * Fills one part of an empty layer, as a backup of format 1 holds it. GNU tar runs in an outer stage, where every file
 * is root's whoever runs Berth, and a link leads to nothing of the host's.
 */
export async function unpackLayer(
  folder: string,
  layer: string,
  part: Part,
  bytes: AsyncIterable<Buffer>,
): Promise<void> {
  const script = `cd ${quote(`${layer}/${part}`)}
    tar -xf - --preserve-permissions --no-same-owner --xattrs --xattrs-include='user.*' --numeric-owner --warning=no-timestamp
    cat >/dev/null`;
  // No base image is needed, so none is built.
  const tar = spawnStage({ folder, base: realpathSync(join(folder, "layers")), script }, ["pipe", "ignore", "pipe"]);
  const ended = Promise.all([once(tar, "exit"), text(tar.stderr as Readable)]);
  const [fed] = await Promise.allSettled([pipeline(bytes, tar.stdin as Writable), ended]);
  const [[status], said] = await ended;
  // A warning counts, since an attribute that is dropped brings deleted files back.
  if (said || status !== 0) throw new Error(said.trim().slice(0, 1000) || `tar failed with status ${status}.`);
  if (fed.status === "rejected") throw fed.reason;
}
