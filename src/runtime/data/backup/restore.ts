import { existsSync } from "node:fs";
import { mkdir, open, readdir, rename, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream";
import { json } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { flushPaths } from "../../../durability/flush-paths.ts";
import { BerthError, messageOf } from "../../../protocol/errors.ts";
import { flushFilesystem, removeTree } from "../../../sandbox/drivers/local/host/system.ts";
import type { Part } from "../../../sandbox/drivers/local/layer-folders.ts";
import { unpackLayer } from "../../../sandbox/drivers/local/stages/unpack-layer.ts";
import type { Settings } from "../../../settings/settings.ts";
import { Sealer } from "../../../store/sealer.ts";
import { adoptSqlite, isSealedBy } from "../../../store/sqlite-backup.ts";
import { localDriver } from "../../wiring/sandboxes.ts";
import { DataFolder, RESTORING } from "../data-folder.ts";
import { OldLocalDisks } from "../upgrade/old-local-disks.ts";
import { damaged, MemberReader } from "./archive.ts";
import {
  BLOB,
  DATABASE,
  INDEX,
  type Index,
  LAYER_PART,
  PRIVATE_FILE,
  parseIndex,
  requireOwnStorage,
} from "./contents.ts";

export interface RestoreReport {
  created: string;
  disks: number;
  cancelledRuns: number;
}

/** Builds everything in a folder inside the data folder, which may be a mount point, and moves it up at the end. */
export async function restore(settings: Settings, file: string, signal: AbortSignal): Promise<RestoreReport> {
  const root = settings.dataDir;
  requireOwnStorage(settings);
  const staging = join(root, RESTORING);
  const undo: (() => unknown)[] = [];
  try {
    const source = (await open(file)).createReadStream({ signal });
    const tar = pipeline(source, createGunzip({ chunkSize: 256 * 1024 }), () => {});
    undo.push(() => tar.destroy());
    if (await mkdir(root, { recursive: true, mode: 0o711 })) undo.push(() => rmdir(root));
    await requireEmpty(root, []);
    await mkdir(staging, { mode: 0o711 });
    undo.push(() => removeTree(staging));

    const report = await unpackOrBlameDamage(new MemberReader(tar), settings, await DataFolder.open(staging));
    await flushFilesystem(staging);
    signal.throwIfAborted();
    await requireEmpty(root, [RESTORING]);
    for (const name of await readdir(staging)) {
      await rename(join(staging, name), join(root, name));
      undo.push(() => removeTree(join(root, name)));
    }
    await rmdir(staging);
    await flushPaths(root);
    return report;
  } catch (cause) {
    for (const step of undo.reverse()) await Promise.allSettled([step()]);
    if (cause instanceof BerthError) throw cause;
    const reason = signal.aborted ? "it was interrupted" : messageOf(cause);
    throw new BerthError("failed_precondition", `Nothing was restored from ${file}: ${reason}.`, { cause });
  }
}

async function requireEmpty(root: string, ours: string[]): Promise<void> {
  // A new volume comes with lost+found.
  const found = (await readdir(root)).filter((name) => name !== "lost+found" && !ours.includes(name));
  if (found.length === 0) return;
  const message = `The data folder ${root} is not empty: it has ${found[0]}. Restore into a new one with --data-dir.`;
  throw new BerthError("failed_precondition", message);
}

/** The checksum comes last, so damage may first show as some other failure. */
async function unpackOrBlameDamage(reader: MemberReader, settings: Settings, data: DataFolder): Promise<RestoreReport> {
  try {
    return await unpack(reader, settings, data);
  } catch (error) {
    await reader.verify();
    throw error;
  }
}

async function unpack(reader: MemberReader, settings: Settings, data: DataFolder): Promise<RestoreReport> {
  const driver = localDriver(settings, data);
  let index: Index | undefined;
  let cancelledRuns: number | undefined;
  for await (const { name, bytes } of reader.members()) {
    const [, secret] = PRIVATE_FILE.exec(name) ?? [];
    const [, layer, part] = LAYER_PART.exec(name) ?? [];
    if (!index) {
      if (name !== INDEX) throw damaged("it has no index");
      index = parseIndex(await json(bytes));
      // These are upgraded when the folder is first opened.
      for (const { name, base, layers: frozen = [] } of index.disks)
        if (base) new OldLocalDisks(driver).add(name, { base, frozen });
    } else if (secret) {
      await writeFile(join(data.secrets, secret), bytes, { flag: "wx", mode: 0o600 });
    } else if (name === DATABASE && !existsSync(data.database)) {
      await writeFile(data.database, bytes, { mode: 0o600 });
      cancelledRuns = await adoptSqlite(data.database, await sealerOf(data, settings));
    } else if (BLOB.test(name)) {
      await mkdir(dirname(join(data.snapshots, name)), { recursive: true, mode: 0o700 });
      await writeFile(join(data.snapshots, name), bytes, { flag: "wx", mode: 0o600 });
    } else if (layer) {
      await unpackLayer(driver.folder, layer, part as Part, bytes);
    } else throw damaged(`it holds ${JSON.stringify(name)}`);
  }
  if (!index || cancelledRuns === undefined) throw damaged("it has no database");
  return { created: index.created, disks: index.disks.length, cancelledRuns };
}

/** With the key that a server would use, so that a restore that succeeds can be served. */
async function sealerOf(data: DataFolder, { encryptionKey }: Settings): Promise<Sealer> {
  const stored = await data.storedEncryptionKey();
  const fits = (key: string | undefined): key is string => !!key && isSealedBy(data.database, new Sealer(key));
  const key = encryptionKey ?? stored;
  if (fits(key)) return new Sealer(key);
  const message = fits(stored)
    ? "The backup has its own encryption key, and BERTH_ENCRYPTION_KEY is another. Unset it."
    : "The backup's secrets are encrypted with a key that is not in it. Set BERTH_ENCRYPTION_KEY as its server had it.";
  throw new BerthError("failed_precondition", message);
}
