import { type CreateTableBuilder, type RawBuilder, sql } from "kysely";
import { BerthError } from "../protocol/errors.ts";
import { isAlive, OwnerStore } from "./owner-store.ts";
import { type Database, DEFAULT_PROJECT } from "./tables.ts";

/** Append only: a released migration never changes. The schema's version is the number applied. */
const MIGRATIONS: ((db: Database) => Promise<void>)[] = [
  createFirstTables,
  addKeptEnvironments,
  addInbox,
  addSnapshots,
];

/** One transaction, so that two processes starting at once, or a crash, cannot leave half a schema. */
export async function migrate(database: Database, lock?: RawBuilder<unknown>): Promise<void> {
  await database.transaction().execute(async (db) => {
    await lock?.execute(db);
    await sql`create table if not exists schema_version (version integer primary key)`.execute(db);
    const applied = (await db.selectFrom("schema_version").selectAll().execute()).length;
    if (applied > MIGRATIONS.length) {
      throw new BerthError("failed_precondition", "A newer Berth wrote this database. Upgrade Berth to open it.");
    }
    if (applied > 0 && applied < MIGRATIONS.length) await requireNoOlderProcess(db);
    for (const [index, migration] of MIGRATIONS.entries()) {
      if (index < applied) continue;
      await migration(db);
      await db
        .insertInto("schema_version")
        .values({ version: index + 1 })
        .execute();
    }
  });
}

/** It would go on writing in the old format, where the upgrade no longer looks. */
async function requireNoOlderProcess(db: Database): Promise<void> {
  const older = (await new OwnerStore(db).all()).find((owner) => isAlive(owner));
  if (!older) return;
  const message = `An earlier release of Berth is using this database, as the process ${older.pid}. Stop it, and try again.`;
  throw new BerthError("failed_precondition", message);
}

type ColumnType = "text" | "integer" | "bigint";

/** A table whose rows belong to a project. A column whose type ends in `?` may be null. */
async function createTable(
  db: Database,
  name: string,
  key: string[],
  columns: Record<string, ColumnType | `${ColumnType}?`>,
): Promise<void> {
  let table: CreateTableBuilder<string, string> = db.schema
    .createTable(name)
    .addColumn("project", "text", (column) => column.notNull().references("projects.id"));
  for (const [column, type] of Object.entries(columns)) {
    const optional = type.endsWith("?");
    table = table.addColumn(column, type.replace("?", "") as ColumnType, (c) => (optional ? c : c.notNull()));
  }
  await table.addPrimaryKeyConstraint(`${name}_key`, key).execute();
}

async function createIndex(db: Database, table: string, columns: string[]): Promise<void> {
  await db.schema
    .createIndex(`${table}_by_${columns.join("_")}`)
    .on(table)
    .columns(columns)
    .execute();
}

async function createFirstTables(db: Database): Promise<void> {
  await sql`create table projects (id text primary key, created_at bigint not null)`.execute(db);
  await db.insertInto("projects").values({ id: DEFAULT_PROJECT, created_at: Date.now() }).execute();

  await sql`create table key_check (id integer primary key, sealed text not null)`.execute(db);

  await sql`create table owners (
    id text primary key, place text not null, pid integer not null, started text not null, seen_at bigint not null
  )`.execute(db);
  await sql`create table jobs (
    queue text not null, key text not null, data text not null, due_at bigint not null, primary key (queue, key)
  )`.execute(db);
  await createIndex(db, "jobs", ["queue", "due_at"]);
  await createTable(db, "usage", ["project", "day", "agent"], { day: "text", agent: "text", tokens: "bigint" });
  await createTable(db, "api_keys", ["id"], {
    id: "text",
    created_at: "bigint",
    name: "text",
    hash: "text",
    revoked_at: "bigint?",
  });
  await createIndex(db, "api_keys", ["hash"]);
  await createTable(db, "sessions", ["hash"], { kind: "text", hash: "text", key_hash: "text?", expires_at: "bigint" });
  await createTable(db, "bundles", ["project", "digest"], { digest: "text", files: "text", parsed: "text" });
  for (const table of ["agents", "agent_versions", "templates", "template_versions", "credentials", "webhooks"]) {
    await createTable(db, table, ["project", "id"], { id: "text", created_at: "bigint", document: "text" });
  }
  await createTable(db, "environments", ["id"], {
    id: "text",
    created_at: "bigint",
    used_at: "bigint",
    config: "text",
    bundle_digest: "text",
    seeded: "integer",
    installed: "text",
    updated_at: "bigint",
    expired_at: "bigint?",
    measured: "text?",
  });
  await createTable(db, "environment_holds", ["environment_id", "holder"], { environment_id: "text", holder: "text" });
  await createIndex(db, "environments", ["project", "created_at"]);
  await createTable(db, "loose_disks", ["id"], { id: "text", due_at: "bigint", note: "text" });
  await createTable(db, "interactions", ["id"], {
    id: "text",
    created_at: "bigint",
    updated_at: "bigint",
    parent_id: "text?",
    environment_id: "text",
    status: "text",
    request: "text",
    origin: "text?",
    agent: "text",
    title: "text",
    tokens: "bigint",
    owner: "text",
    cancel_reason: "text?",
    hidden: "integer",
  });
  await createIndex(db, "interactions", ["status", "owner"]);
  await createIndex(db, "interactions", ["parent_id"]);
  await createIndex(db, "interactions", ["project", "created_at", "id"]);
  await createIndex(db, "interactions", ["project", "agent", "created_at", "id"]);
  await createIndex(db, "interactions", ["hidden", "updated_at"]);
  await createIndex(db, "interactions", ["origin", "created_at"]);
  await createTable(db, "triggers", ["id"], { id: "text", created_at: "bigint", due_at: "bigint?", document: "text" });
  await createIndex(db, "triggers", ["due_at"]);
  await createTable(db, "trigger_executions", ["id"], {
    id: "text",
    created_at: "bigint",
    trigger_id: "text",
    status: "text",
    run_id: "text",
    timeout_ms: "bigint",
    document: "text",
  });
  await createIndex(db, "trigger_executions", ["trigger_id", "created_at", "id"]);
  await createIndex(db, "trigger_executions", ["status"]);
  await createTable(db, "webhook_endings", ["id"], { id: "text", at: "bigint", outcome: "text", request: "text" });
  await createTable(db, "webhook_deliveries", ["id"], {
    id: "text",
    lane: "text",
    due_at: "bigint",
    attempts: "integer",
    message: "text",
  });
  await createIndex(db, "webhook_deliveries", ["due_at"]);
  await sql`create table webhook_key (id integer primary key, sealed text not null)`.execute(db);
  await createTable(db, "source_cache", ["disk"], {
    disk: "text",
    used_at: "bigint",
    bytes: "bigint",
    content: "text?",
    access: "text?",
    agent_files: "text?",
  });
  await createTable(db, "events", ["interaction_id", "seq"], {
    interaction_id: "text",
    seq: "integer",
    at: "bigint",
    type: "text",
    payload: "text",
  });
}

/** What `berth run` and `berth chat` made shows by its runs' folder, or by the files that came from that folder. */
export async function addKeptEnvironments(db: Database): Promise<void> {
  await sql`alter table environments add column kept integer not null default 0`.execute(db);
  await sql`update environments set kept = 1
    where installed != '{}' or id in (select environment_id from interactions where origin is not null)`.execute(db);
}

/** The inbox replaces `cancel_reason`, and takes over the cancels that no owner has acted on yet. */
export async function addInbox(db: Database): Promise<void> {
  const columns = { interaction_id: "text", seq: "integer", type: "text", payload: "text" } as const;
  await createTable(db, "inbox", ["interaction_id", "seq"], columns);
  const pending = sql<{ project: string; id: string; reason: string }>`select project, id, cancel_reason as reason
    from interactions where status = 'in_progress' and cancel_reason is not null`;
  for (const { project, id, reason } of (await pending.execute(db)).rows) {
    await sql`insert into inbox values (${project}, ${id}, 1, 'cancel', ${JSON.stringify({ reason })})`.execute(db);
  }
  await sql`alter table interactions drop column cancel_reason`.execute(db);
}

/** Files move into these tables later, since that takes a sandbox. See runtime/upgrade. */
async function addSnapshots(db: Database): Promise<void> {
  // A cluster of 0.1 made its own table of this name, for its disks' manifests.
  const tables = await db.introspection.getTables();
  if (tables.some(({ name }) => name === "disks")) await sql`alter table disks rename to disks_0_1`.execute(db);
  await sql`drop table if exists disk_processes`.execute(db);
  await sql`alter table environments drop column measured`.execute(db);
  await sql`alter table environments add column aliased text not null default '[]'`.execute(db);
  await sql`alter table interactions add column parent_seq integer`.execute(db);

  await sql`create table objects (id text primary key, place text not null, created_at bigint not null, body bytea)`.execute(
    db,
  );
  await sql`create table object_links (
    holder text not null, object text not null references objects (id), primary key (holder, object)
  )`.execute(db);
  await createIndex(db, "object_links", ["object"]);
  await sql`create table disks (
    name text not null, state text not null, owner text, waiter text, used_at bigint not null, constraint disks_key primary key (name)
  )`.execute(db);
  await createIndex(db, "disks", ["owner"]);
  await createTable(db, "checkpoints", ["source_id", "step"], {
    source_id: "text",
    step: "integer",
    environment_id: "text",
    position: "bigint",
    before: "text",
    after: "text",
    bytes: "bigint",
    dropped: "integer",
  });
  await createIndex(db, "checkpoints", ["environment_id", "position"]);
  await createIndex(db, "checkpoints", ["environment_id", "dropped", "position"]);
}
