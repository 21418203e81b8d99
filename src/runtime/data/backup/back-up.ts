import { createReadStream, existsSync, readdirSync } from "node:fs";
import { type FileHandle, open, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { constants, createGzip } from "node:zlib";
import { flushPaths } from "../../../durability/flush-paths.ts";
import { partialPath, removePartials } from "../../../durability/partial-files.ts";
import { BerthError, messageOf } from "../../../protocol/errors.ts";
import type { Settings } from "../../../settings/settings.ts";
import { blobKey } from "../../../snapshots/blobs/blob-store.ts";
import { FolderBlobs } from "../../../snapshots/blobs/folder-blobs.ts";
import { Sealer } from "../../../store/sealer.ts";
import { contentsOf, copySqlite, isSealedBy } from "../../../store/sqlite-backup.ts";
import { DataFolder } from "../data-folder.ts";
import { type Member, writeMembers } from "./archive.ts";
import { DATABASE, FORMAT, INDEX, type Index, PRIVATE_FILE, requireOwnStorage } from "./contents.ts";

export interface BackupReport {
  disks: number;
  bytes: number;
  /** Whether the key that opens the stored secrets is in the archive. */
  holdsKey: boolean;
  /** This many pieces of files were missing from the data folder already. */
  lostBlobs: number;
}

/** It holds up no run, and takes each environment as of its last checkpoint. `file` appears only when it is whole and on disk. */
export async function backUp(settings: Settings, file: string, signal: AbortSignal): Promise<BackupReport> {
  const data = DataFolder.at(settings.dataDir);
  requireOwnStorage(settings);
  if (!existsSync(data.database)) {
    throw new BerthError(
      "not_found",
      `${settings.dataDir} holds no data of Berth's. Check BERTH_DATA_DIR, and the user.`,
    );
  }
  if ([data.sandboxes, data.docker].some((folder) => existsSync(join(folder, "disks")))) {
    const fix =
      "Back it up with that release. Or stop its server, and run `berth envs list` with its BERTH_SANDBOX to upgrade it";
    throw new BerthError("failed_precondition", `${settings.dataDir} still has environments of Berth 0.1. ${fix}.`);
  }
  if (existsSync(file)) throw new BerthError("already_exists", `${file} exists already. Choose another name.`);
  if (!existsSync(dirname(file)))
    throw new BerthError("not_found", `There is no folder ${dirname(file)}. Make it first.`);

  const blobs = new FolderBlobs(data.snapshots);
  const lock = await blobs.keepAll();
  const [draft, copy] = [partialPath(file), partialPath(data.database)];
  let output: FileHandle | undefined;
  let lostBlobs = 0;
  async function* blobMembers(ids: string[]): AsyncGenerator<Member> {
    for (const name of ids.map(blobKey)) {
      const content = await blobs.get(name);
      if (content) yield { name, bytes: [content] };
      else lostBlobs++;
    }
  }
  try {
    for (const folder of [dirname(file), data.secrets]) removePartials(folder);
    output = await open(draft, "wx", 0o600);
    const created = new Date().toISOString();
    copySqlite(data.database, copy);
    const { disks, blobIds } = contentsOf(copy);
    const index: Index = { format: FORMAT, created, disks };
    const key = await data.storedEncryptionKey();
    const holdsKey = key !== undefined && isSealedBy(copy, new Sealer(key));
    const handle = output;
    await pipeline(
      writeMembers(membersOf(index, data, copy, blobMembers(blobIds))),
      createGzip({ level: constants.Z_BEST_SPEED, chunkSize: 256 * 1024 }),
      (packed: AsyncIterable<Buffer>) => writeFile(handle, packed),
      { signal },
    );
    await output.sync();
    const { size: bytes } = await output.stat();
    await rename(draft, file);
    await flushPaths(dirname(file));
    return { disks: disks.length, bytes, holdsKey, lostBlobs };
  } catch (cause) {
    if (cause instanceof BerthError) throw cause;
    const reason = signal.aborted ? "it was interrupted" : messageOf(cause);
    throw new BerthError("failed_precondition", `No backup was written to ${file}: ${reason}.`, { cause });
  } finally {
    await output?.close();
    // Without its stamp, the next command sweeps up the blobs that could not be deleted meanwhile.
    await Promise.allSettled([rm(draft), rm(copy), rm(data.sweepStamp)]);
    lock.release({ forGood: true });
  }
}

async function* membersOf(
  index: Index,
  data: DataFolder,
  database: string,
  blobs: AsyncIterable<Member>,
): AsyncGenerator<Member> {
  yield { name: INDEX, bytes: [Buffer.from(JSON.stringify(index))] };
  for (const entry of readdirSync(data.secrets, { withFileTypes: true })) {
    const name = `private/${entry.name}`;
    if (entry.isDirectory() || entry.name.startsWith(basename(data.database)) || !PRIVATE_FILE.test(name)) continue;
    yield { name, bytes: createReadStream(join(data.secrets, entry.name)) };
  }
  yield { name: DATABASE, bytes: createReadStream(database) };
  yield* blobs;
}
