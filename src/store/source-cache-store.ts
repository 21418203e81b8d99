import type { Sealer } from "./sealer.ts";
import type { Database } from "./tables.ts";

export interface CacheKey {
  project: string;
  /** This identifies the files and their target path. */
  content: string;
  /** This identifies the credential that fetched them, and may hold its secret. */
  access: string;
}

/** Tracks the disks that hold remote sources. An unpublished one belongs to a request in progress. */
export class SourceCacheStore {
  constructor(
    private readonly db: Database,
    private readonly sealer: Sealer,
  ) {}

  async reserve(project: string, disk: string): Promise<void> {
    await this.db.insertInto("source_cache").values({ project, disk, used_at: Date.now(), bytes: 0 }).execute();
  }

  async publish(disk: string, key: CacheKey, layer: { bytes: number; agentFiles: unknown }): Promise<void> {
    await this.db
      .updateTable("source_cache")
      .set({
        content: key.content,
        access: this.sealer.seal(key.access),
        bytes: layer.bytes,
        agent_files: JSON.stringify(layer.agentFiles),
      })
      .where("disk", "=", disk)
      .execute();
  }

  /** Finds a layer, and marks it as just used. */
  async use<Files>({ project, content, access }: CacheKey): Promise<{ disk: string; agentFiles: Files } | undefined> {
    const candidates = await this.db
      .selectFrom("source_cache")
      .select(["disk", "access"])
      .where("project", "=", project)
      .where("content", "=", content)
      .execute();
    const disk = candidates.find((row) => row.access && this.sealer.open<string>(row.access) === access)?.disk;
    if (!disk) return undefined;
    const row = await this.db
      .updateTable("source_cache")
      .set({ used_at: Date.now() })
      .where("disk", "=", disk)
      .returning("agent_files")
      .executeTakeFirst();
    return row?.agent_files ? { disk, agentFiles: JSON.parse(row.agent_files) } : undefined;
  }

  /** Lists the least recently used layers beyond the limits, and the disks of requests that never ended. */
  async surplus(limits: { layers: number; bytes: number }, abandonedBefore: number): Promise<string[]> {
    const rows = await this.db
      .selectFrom("source_cache")
      .select(["disk", "content", "bytes", "used_at"])
      .orderBy("used_at", "desc")
      .execute();
    let layers = 0;
    let bytes = 0;
    const surplus = rows.filter((row) => {
      if (row.content === null) return row.used_at < abandonedBefore;
      layers++;
      bytes += row.bytes;
      return layers > limits.layers || bytes > limits.bytes;
    });
    return surplus.map(({ disk }) => disk);
  }

  async delete(disk: string): Promise<void> {
    await this.db.deleteFrom("source_cache").where("disk", "=", disk).execute();
  }
}
