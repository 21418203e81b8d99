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
        updated_at: environment.createdAt,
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

  /** False if the environment is gone or has expired. Counts as a use, which an expiry under way then sees. */
  async hold(project: string, id: string, holder: string): Promise<boolean> {
    if (!(await this.touch(project, id))) return false;
    await this.db
      .insertInto("environment_holds")
      .values({ project, environment_id: id, holder })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return true;
  }

  async letGo(project: string, id: string, holder: string): Promise<void> {
    await this.touch(project, id);
    await this.db
      .deleteFrom("environment_holds")
      .where("project", "=", project)
      .where("environment_id", "=", id)
      .where("holder", "=", holder)
      .execute();
  }

  /** Marks it as just used. False if it is gone or has expired. */
  async touch(project: string, id: string): Promise<boolean> {
    const { numUpdatedRows } = await this.db
      .updateTable("environments")
      .set({ used_at: Date.now() })
      .where("project", "=", project)
      .where("id", "=", id)
      .where("expired_at", "is", null)
      .executeTakeFirstOrThrow();
    return numUpdatedRows > 0;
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
