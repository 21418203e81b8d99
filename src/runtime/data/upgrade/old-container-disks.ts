import { createReadStream, existsSync, statSync } from "node:fs";
import { readdir, readFile, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { sql } from "kysely";
import * as z from "zod";
import { lostDisk } from "../../../disks/disk-state.ts";
import { RunningGuest, type SandboxParts } from "../../../disks/running-guest.ts";
import { PREFIX, type S3Blobs } from "../../../snapshots/blobs/s3-blobs.ts";
import { S3Refusal } from "../../../snapshots/blobs/s3-client.ts";
import type { Database } from "../../../store/tables.ts";
import type { OldDisk, OldDisks } from "./upgrade-disks.ts";

const RANGE_BYTES = 16 * 1024 * 1024;
const id = z.string().regex(/^[0-9a-f]+$/);
/** It is null for a disk that was being made or removed. */
const ManifestSchema = z
  .object({
    id,
    image: z.string().optional(),
    isMidTurn: z.boolean().optional(),
    layers: z.array(z.object({ id, bytes: z.int() })),
  })
  .nullable();

type OldContainerDisk = OldDisk & { id: string; sizes: number[] };

/** A container's disk was a manifest of layers, each a stream of the frames that a guest can still apply. */
abstract class OldContainerDisks implements OldDisks {
  protected abstract manifests(): Promise<{ name: string; manifest: string }[]>;
  protected abstract read(disk: string, layer: string, size: number): AsyncIterable<Buffer>;
  abstract remove(upgraded: OldContainerDisk[], lost: OldContainerDisk[]): Promise<void>;

  async list(): Promise<OldContainerDisk[]> {
    return (await this.manifests()).flatMap(({ name, manifest }) => {
      const old = ManifestSchema.parse(JSON.parse(manifest));
      return old
        ? { ...old, name, layers: old.layers.map(({ id }) => id), sizes: old.layers.map(({ bytes }) => bytes) }
        : [];
    });
  }

  async *open(
    parts: SandboxParts,
    disk: OldContainerDisk,
    start: number,
    snapshotBelow: () => string,
  ): AsyncGenerator<RunningGuest> {
    const running = await RunningGuest.start(parts, { isInspection: true }, snapshotBelow());
    try {
      for (const [index, layer] of disk.layers.entries()) {
        if (index === start) await running.accept(snapshotBelow());
        await running.tracker.applyEncoded(this.read(disk.name, layer, disk.sizes[index] ?? 0));
        if (index >= start) yield running;
      }
    } finally {
      await running.guest.stop();
    }
  }
}

export class OldDockerDisks extends OldContainerDisks {
  constructor(private readonly folder: string) {
    super();
  }

  protected async manifests(): Promise<{ name: string; manifest: string }[]> {
    const folder = join(this.folder, "disks");
    // Another process may have finished meanwhile.
    if (!existsSync(folder)) return [];
    const files = (await readdir(folder)).filter((file) => file.endsWith(".json"));
    const manifests = [];
    for (const file of files)
      manifests.push({ name: basename(file, ".json"), manifest: await readFile(join(folder, file), "utf8") });
    return manifests;
  }

  protected async *read(disk: string, layer: string, size: number): AsyncGenerator<Buffer> {
    const path = join(this.folder, "layers", layer);
    if (statSync(path, { throwIfNoEntry: false })?.size !== size) throw lostDisk(disk);
    yield* createReadStream(path, { highWaterMark: 256 * 1024 });
  }

  async remove(_: OldDisk[], lost: OldDisk[]): Promise<void> {
    if (lost.length > 0) return rename(join(this.folder, "disks"), join(this.folder, "lost-disks"));
    const shared = existsSync(join(this.folder, "lost-disks")) ? [] : ["layers", "uses", "drafts"];
    for (const name of [...shared, "disks"]) await rm(join(this.folder, name), { recursive: true, force: true });
  }
}

export class OldClusterDisks extends OldContainerDisks {
  constructor(
    private readonly db: Database,
    private readonly bucket: S3Blobs,
  ) {
    super();
  }

  protected async manifests(): Promise<{ name: string; manifest: string }[]> {
    // Another replica may have finished meanwhile.
    if (!(await hasOldClusterDisks(this.db))) return [];
    const query = sql<{
      name: string;
      manifest: string;
    }>`select name, manifest from disks_0_1 where manifest is not null`;
    return (await query.execute(this.db)).rows;
  }

  protected async *read(disk: string, layer: string, size: number): AsyncGenerator<Buffer> {
    for (let start = 0; start < size; start += RANGE_BYTES) {
      const range = `bytes=${start}-${Math.min(start + RANGE_BYTES, size) - 1}`;
      yield await this.bucket.client.send("GET", `${PREFIX}layers/${layer}`, { range }).catch((error: unknown) => {
        throw error instanceof S3Refusal && error.reason === "NoSuchKey" ? lostDisk(disk) : error;
      });
    }
  }

  /** Every disk seems lost if the wrong bucket is set, so a lost one is tried again at each start. */
  async remove(upgraded: OldContainerDisk[], lost: OldContainerDisk[]): Promise<void> {
    const needed = new Set(lost.flatMap(({ layers }) => layers));
    for (const { id, name, layers } of upgraded) {
      const keys = layers.flatMap((layer) => [
        `uses/${layer}/${id}.${name}`,
        ...(needed.has(layer) ? [] : [`layers/${layer}`]),
      ]);
      await Promise.all(keys.map((key) => this.bucket.delete(key)));
      await sql`delete from disks_0_1 where name = ${name}`.execute(this.db);
    }
    if (lost.length === 0) await sql`drop table if exists disks_0_1`.execute(this.db);
  }
}

export async function hasOldClusterDisks(db: Database): Promise<boolean> {
  const { rows } = await sql<{ name: string | null }>`select to_regclass('disks_0_1')::text as name`.execute(db);
  return Boolean(rows[0]?.name);
}
