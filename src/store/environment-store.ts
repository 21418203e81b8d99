import type { EnvironmentConfig } from "../protocol/environment.ts";
import type { Sealer } from "./sealer.ts";
import type { Database } from "./tables.ts";

export type StoredConfig = Pick<EnvironmentConfig, "sources" | "network" | "env">;

/** Its disk has the same id. */
export interface EnvironmentRecord {
  project: string;
  id: string;
  createdAt: number;
  usedAt: number;
  config: StoredConfig;
  bundleDigest: string;
  seeded: boolean;
  /** The size, time and mode of each file that was copied from a local agent folder, by its path. */
  installed: Record<string, string>;
}

type Changes = Partial<Pick<EnvironmentRecord, "usedAt" | "config" | "bundleDigest" | "seeded" | "installed">>;

export class EnvironmentStore {
  constructor(
    private readonly db: Database,
    private readonly sealer: Sealer,
  ) {}

  async insert(environment: EnvironmentRecord): Promise<void> {
    await this.db
      .insertInto("environments")
      .values({
        project: environment.project,
        id: environment.id,
        created_at: environment.createdAt,
        used_at: environment.usedAt,
        config: this.sealer.seal(environment.config),
        bundle_digest: environment.bundleDigest,
        seeded: Number(environment.seeded),
        installed: JSON.stringify(environment.installed),
      })
      .execute();
  }

  async find(project: string, id: string): Promise<EnvironmentRecord | undefined> {
    const row = await this.db
      .selectFrom("environments")
      .selectAll()
      .where("project", "=", project)
      .where("id", "=", id)
      .executeTakeFirst();
    return (
      row && {
        project,
        id,
        createdAt: row.created_at,
        usedAt: row.used_at,
        config: this.sealer.open(row.config),
        bundleDigest: row.bundle_digest,
        seeded: Boolean(row.seeded),
        installed: JSON.parse(row.installed),
      }
    );
  }

  async update(id: string, changes: Changes): Promise<void> {
    await this.db
      .updateTable("environments")
      .set({
        used_at: changes.usedAt,
        config: changes.config && this.sealer.seal(changes.config),
        bundle_digest: changes.bundleDigest,
        seeded: changes.seeded === undefined ? undefined : Number(changes.seeded),
        installed: changes.installed && JSON.stringify(changes.installed),
      })
      .where("id", "=", id)
      .execute();
  }
}
