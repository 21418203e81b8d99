import type { Expression, ExpressionBuilder, SqlBool } from "kysely";
import type { EnvironmentConfig } from "../protocol/environment.ts";
import { mapPage, type Page, type PageQuery } from "../protocol/paging.ts";
import { retryIfDisconnected } from "./lost-connection.ts";
import { readPage } from "./page.ts";
import type { Sealer } from "./sealer.ts";
import type { Database, Tables } from "./tables.ts";

export type StoredConfig = Pick<EnvironmentConfig, "sources" | "network" | "env"> & {
  /** The sandbox path of the repository that `--repo` supplied. */
  repository?: string;
  /** Where that repository came from. */
  repositoryOrigin?: string;
};

/** An environment's disk has the same id as its record. */
export interface EnvironmentRecord {
  project: string;
  id: string;
  createdAt: number;
  updatedAt: number;
  usedAt: number;
  expiredAt?: number;
  config: StoredConfig;
  bundleDigest: string;
  seeded: boolean;
  /** A kept environment never expires, because it holds work from the terminal. */
  kept?: boolean;
  /** Maps the path of each file copied from a local agent folder to a note of which version it is. */
  installed: Record<string, string>;
  /** Clients uploaded to these paths while a link such as /skills was on the way. */
  aliased?: string[];
}

export type EnvironmentChanges = Partial<
  Pick<EnvironmentRecord, "config" | "bundleDigest" | "seeded" | "installed" | "aliased" | "kept">
>;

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
        updated_at: environment.updatedAt,
        config: this.sealer.seal(environment.config),
        bundle_digest: environment.bundleDigest,
        seeded: Number(environment.seeded),
        kept: environment.kept ? 1 : 0,
        installed: JSON.stringify(environment.installed),
        aliased: JSON.stringify(environment.aliased ?? []),
      })
      .execute();
  }

  async find(project: string, id: string): Promise<EnvironmentRecord | undefined> {
    const query = this.db.selectFrom("environments").selectAll();
    const row = await query.where((row) => row.and({ project, id })).executeTakeFirst();
    return row && this.recordOf(row);
  }

  async list(project: string, query: PageQuery): Promise<Page<EnvironmentRecord>> {
    const page = await readPage(this.db.selectFrom("environments").selectAll().where("project", "=", project), query);
    return mapPage(page, (row) => this.recordOf(row));
  }

  async update(id: string, changes: EnvironmentChanges, db = this.db): Promise<undefined> {
    const update = db
      .updateTable("environments")
      .set({
        updated_at: Date.now(),
        config: changes.config && this.sealer.seal(changes.config),
        bundle_digest: changes.bundleDigest,
        seeded: changes.seeded === undefined ? undefined : Number(changes.seeded),
        kept: changes.kept ? 1 : undefined,
        installed: changes.installed && JSON.stringify(changes.installed),
        aliased: changes.aliased && JSON.stringify(changes.aliased),
      })
      .where("id", "=", id);
    await retryIfDisconnected(() => update.execute());
  }

  /** Marks the environment as just used. Returns false if it is gone or has expired. */
  async touch(project: string, id: string, { isChanged = false } = {}): Promise<boolean> {
    const now = Date.now();
    const update = this.db
      .updateTable("environments")
      .set({ used_at: now, updated_at: isChanged ? now : undefined })
      .where((row) => row.and({ project, id }))
      .where("expired_at", "is", null);
    return (await retryIfDisconnected(() => update.executeTakeFirstOrThrow())).numUpdatedRows > 0;
  }

  /** Returns false if the environment is gone or has expired. A hold counts as a use, to stop a concurrent expiry. */
  async hold(project: string, id: string, holder: string): Promise<boolean> {
    if (!(await this.touch(project, id))) return false;
    await this.db
      .insertInto("environment_holds")
      .values({ project, environment_id: id, holder })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return true;
  }

  async releaseHold(project: string, id: string, holder: string): Promise<void> {
    await this.touch(project, id);
    await this.db
      .deleteFrom("environment_holds")
      .where((row) => row.and({ project, environment_id: id, holder }))
      .execute();
  }

  async holders(id: string): Promise<string[]> {
    const query = this.db.selectFrom("environment_holds").select("holder").where("environment_id", "=", id);
    return (await query.orderBy("holder").execute()).map(({ holder }) => holder);
  }

  /** Lists the environments of all projects that `expire` would accept. */
  idleSince(time: number): Promise<{ project: string; id: string }[]> {
    return this.db.selectFrom("environments").select(["project", "id"]).where(isIdleSince(time)).execute();
  }

  /** Does nothing if the environment was used or held in the meantime. */
  async expire(id: string, idleSince: number): Promise<void> {
    const query = this.db.updateTable("environments").set({ expired_at: Date.now(), installed: "{}" });
    await query.where("id", "=", id).where(isIdleSince(idleSince)).execute();
  }

  /** Returns false if the environment is held or has a run in progress. */
  async delete(id: string): Promise<boolean> {
    const query = this.db.deleteFrom("environments").where("id", "=", id).where(isFree);
    return (await query.executeTakeFirstOrThrow()).numDeletedRows > 0;
  }

  private recordOf(row: Tables["environments"]): EnvironmentRecord {
    return {
      project: row.project,
      id: row.id,
      createdAt: row.created_at,
      updatedAt: row.updated_at,
      usedAt: row.used_at,
      expiredAt: row.expired_at ?? undefined,
      config: this.sealer.open(row.config),
      bundleDigest: row.bundle_digest,
      seeded: Boolean(row.seeded),
      kept: Boolean(row.kept),
      installed: JSON.parse(row.installed),
      aliased: JSON.parse(row.aliased),
    };
  }
}

type Condition = (row: ExpressionBuilder<Tables, "environments">) => Expression<SqlBool>;

const isFree: Condition = (row) => {
  const holds = row.selectFrom("environment_holds").select("environment_id");
  const runs = row.selectFrom("interactions").select("environment_id").where("status", "=", "in_progress");
  return row.and([row("id", "not in", holds), row("id", "not in", runs)]);
};

function isIdleSince(time: number): Condition {
  return (row) => row.and([row("expired_at", "is", null), row("kept", "=", 0), row("used_at", "<", time), isFree(row)]);
}
