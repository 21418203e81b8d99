import { randomBytes } from "node:crypto";
import { createReadStream, existsSync, readdirSync } from "node:fs";
import { type FileHandle, open, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { constants, createGzip } from "node:zlib";
import { flushPaths } from "../../../durability/flush-paths.ts";
import { BerthError, messageOf } from "../../../protocol/errors.ts";
import type { DiskCapture } from "../../sandbox/drivers/local/disk-capture.ts";
import type { Settings } from "../../../settings/settings.ts";
import { Sealer } from "../../../store/sealer.ts";
import { copySqlite, isSealedBy, runIn } from "../../../store/sqlite-backup.ts";
import { driverForBackup } from "../../wiring/sandboxes.ts";
import { DataFolder } from "../data-folder.ts";
import { type Member, writeMembers } from "./archive.ts";
import { DATABASE, FORMAT, INDEX, type Index, PRIVATE_FILE } from "./contents.ts";

export interface BackupOptions {
  signal: AbortSignal;
  /** The backup waits for a disk. If no run has it, a shell or an upload does. */
  onBusy(disk: string, run?: string): void;
}

export interface BackupReport {
  disks: number;
  bytes: number;
  /** Whether the key that opens the stored secrets is in the archive. */
  holdsKey: boolean;
  lost: string[];
  incomplete: string[];
  /** The command lines of the background processes that were ended, by disk. */
  ended: Map<string, string[]>;
}

/** `file` appears only when it is whole and on disk. */
export async function backUp(settings: Settings, file: string, options: BackupOptions): Promise<BackupReport> {
  const data = DataFolder.at(settings.dataDir);
  const driver = driverForBackup(settings, data);
  if (!existsSync(data.database)) {
    throw new BerthError(
      "not_found",
      `${settings.dataDir} holds no data of Berth's. Check BERTH_DATA_DIR, and the user.`,
    );
  }
  if (existsSync(file)) throw new BerthError("already_exists", `${file} exists already. Choose another name.`);
  if (!existsSync(dirname(file)))
    throw new BerthError("not_found", `There is no folder ${dirname(file)}. Make it first.`);

  const suffix = `${randomBytes(4).toString("hex")}.partial`;
  const [draft, copy] = [`${file}.${suffix}`, `${data.database}.${suffix}`];
  const capture = driver.capture();
  let output: FileHandle | undefined;
  try {
    output = await open(draft, "wx", 0o600);
    const index = await takeState(capture, data.database, copy, options);
    const key = await data.storedEncryptionKey();
    const holdsKey = key !== undefined && isSealedBy(copy, new Sealer(key));
    const handle = output;
    await pipeline(
      writeMembers(membersOf(index, data, copy, capture)),
      createGzip({ level: constants.Z_BEST_SPEED, chunkSize: 256 * 1024 }),
      (packed: AsyncIterable<Buffer>) => writeFile(handle, packed),
      { signal: options.signal },
    );
    await output.sync();
    const { size: bytes } = await output.stat();
    await rename(draft, file);
    await flushPaths(dirname(file));
    const { lost, incomplete, ended } = capture;
    return { disks: index.disks.length, bytes, holdsKey, lost: [...lost], incomplete: [...incomplete], ended };
  } catch (cause) {
    if (cause instanceof BerthError) throw cause;
    const reason = options.signal.aborted ? "it was interrupted" : messageOf(cause);
    throw new BerthError("failed_precondition", `No backup was written to ${file}: ${reason}.`, { cause });
  } finally {
    await output?.close();
    await Promise.allSettled([rm(draft), rm(copy), capture.release()]);
  }
}

/**
 * The first pass lets the runs under way end. The second takes up what changed meanwhile, so that no disk is older
 * than the database: a conversation never speaks of a file that the backup lacks.
 */
async function takeState(capture: DiskCapture, database: string, copy: string, options: BackupOptions): Promise<Index> {
  const { signal } = options;
  const onBusy = (disk: string): void => options.onBusy(disk, runIn(database, disk));
  await capture.take(capture.names(), signal, onBusy);
  const before = capture.names();
  const created = new Date().toISOString();
  copySqlite(database, copy);
  await capture.take([...before, ...capture.names()], signal, onBusy);
  return { format: FORMAT, created, disks: capture.layouts() };
}

function* membersOf(index: Index, data: DataFolder, database: string, capture: DiskCapture): Generator<Member> {
  yield { name: INDEX, bytes: [Buffer.from(JSON.stringify(index))] };
  for (const entry of readdirSync(data.secrets, { withFileTypes: true })) {
    const name = `private/${entry.name}`;
    if (entry.isDirectory() || entry.name.startsWith(basename(data.database)) || !PRIVATE_FILE.test(name)) continue;
    yield { name, bytes: createReadStream(join(data.secrets, entry.name)) };
  }
  yield { name: DATABASE, bytes: createReadStream(database) };
  for (const { layer, part, bytes } of capture.parts()) yield { name: `layers/${layer}/${part}.tar`, bytes };
}
