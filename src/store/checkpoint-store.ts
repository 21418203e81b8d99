import { randomUUID } from "node:crypto";
import { replaceHolds } from "./object-store.ts";
import type { Database, Tables } from "./tables.ts";

export type CheckpointRow = Tables["checkpoints"];

/** These start the ids of an undo, and of the empty row that shows where a deleted or unstored run was. */
export const UNDO_PREFIX = "undo_";
export const DELETED_PREFIX = "deleted_";

/** The snapshots before and after each step that changed a file. A write resolves with the objects that it has let go. */
export class CheckpointStore {
  constructor(private readonly db: Database) {}

  /** In the order of their steps. */
  of(project: string, source_id: string): Promise<CheckpointRow[]> {
    const query = this.db.selectFrom("checkpoints").selectAll();
    return query
      .where((row) => row.and({ project, source_id }))
      .orderBy("step")
      .execute();
  }

  /** With `step`, it is the latest of that number. */
  latest(environment_id: string, step?: number): Promise<CheckpointRow | undefined> {
    const query = this.db
      .selectFrom("checkpoints")
      .selectAll()
      .where((row) => row.and({ environment_id, step }));
    return query.orderBy("position", "desc").limit(1).executeTakeFirst();
  }

  /** The latest comes first. */
  all(environment_id: string): Promise<CheckpointRow[]> {
    const query = this.db.selectFrom("checkpoints").selectAll().where("environment_id", "=", environment_id);
    return query.orderBy("position", "desc").execute();
  }

  latestUndo(environment_id: string): Promise<CheckpointRow | undefined> {
    const query = this.db.selectFrom("checkpoints").selectAll().where("environment_id", "=", environment_id);
    return query.where("source_id", "like", `${UNDO_PREFIX}%`).orderBy("position", "desc").limit(1).executeTakeFirst();
  }

  /** The runs that started in an environment after a position, in their order. */
  async runsAfter(environment_id: string, position: number): Promise<string[]> {
    const query = this.db
      .selectFrom("checkpoints")
      .select("source_id")
      .where((row) => row.and({ environment_id, step: 0 }));
    return (await query.where("position", ">", position).orderBy("position").execute()).map(
      ({ source_id }) => source_id,
    );
  }

  /** Also drops the oldest of the environment's checkpoints that no longer fit, but never its latest run's start or its latest undo. */
  static async put(db: Database, row: CheckpointRow, limitBytes: number): Promise<string[]> {
    const { environment_id, position, bytes } = row;
    await db
      .insertInto("checkpoints")
      .values(row)
      .onConflict((conflict) => conflict.columns(["source_id", "step"]).doUpdateSet(row))
      .execute();
    const released = await replaceHolds(db, holderOf(row), [row.before, row.after]);
    const oldestKept = Math.min(position + bytes - limitBytes, position);
    if (oldestKept <= 0) return released;
    const store = new CheckpointStore(db);
    const spared = [await store.latest(environment_id, 0), await store.latestUndo(environment_id)];
    const dropped = await db
      .updateTable("checkpoints")
      .set({ dropped: 1 })
      .where((row) => row.and({ environment_id, dropped: 0 }))
      .where("position", "<", oldestKept)
      .where(
        "position",
        "not in",
        spared.map((kept) => kept?.position ?? -1),
      )
      .returning(["source_id", "step"])
      .execute();
    return [...released, ...(await releaseAll(db, dropped))];
  }

  delete(owner: { source_id: string } | { environment_id: string }): Promise<string[]> {
    return this.db.transaction().execute(async (db) => {
      const deletion = db.deleteFrom("checkpoints").where((row) => row.and(owner));
      const rows = await deletion.returningAll().execute();
      // An undo that goes back past a deleted run must say that its requests are not known.
      const start = "source_id" in owner && rows.find(({ step }) => step === 0);
      const trace = { source_id: DELETED_PREFIX + randomUUID(), before: "", after: "", dropped: 1 };
      if (start)
        await db
          .insertInto("checkpoints")
          .values({ ...start, ...trace })
          .execute();
      return releaseAll(db, rows);
    });
  }
}

type Key = Pick<CheckpointRow, "source_id" | "step">;

async function releaseAll(db: Database, keys: Key[]): Promise<string[]> {
  const released: string[] = [];
  for (const key of keys) released.push(...(await replaceHolds(db, holderOf(key), [])));
  return released;
}

function holderOf({ source_id, step }: Key): string {
  return `checkpoint:${source_id}:${step}`;
}
