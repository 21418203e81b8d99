import type { ExpressionBuilder, ExpressionWrapper, SqlBool } from "kysely";
import { flush } from "./flush.ts";
import { retryIfDisconnected } from "./lost-connection.ts";
import type { Database, Tables } from "./tables.ts";

/** Few enough for one statement's parameters. */
const BATCH = 500;
/** Starts the id of an object whose content is being deleted. Nothing can link to it any more. */
const DOOMED = "-";

export type ObjectPlace = Tables["objects"]["place"];

export interface NewObject {
  id: string;
  place: ObjectPlace;
  body?: Buffer;
  /** The objects that it needs. */
  links?: string[];
}

/**
 * What snapshots are made of. An object never changes, and lasts while anything holds it: another object, or a holder
 * with a name, such as a disk. A foreign key keeps a new hold from racing a deletion.
 */
export class ObjectStore {
  constructor(private readonly db: Database) {}

  /** Nothing holds them yet, so the caller must hold or collect them. A sweep does that for a process that died. */
  async insert(objects: NewObject[]): Promise<void> {
    const created_at = Date.now();
    const rows = objects.map(({ id, place, body = null }) => ({ id, place, body, created_at }));
    const links = objects.flatMap(({ id, links = [] }) => links.map((object) => ({ holder: id, object })));
    await this.transaction(async (db) => {
      for (const batch of inBatches(rows)) {
        await db
          .insertInto("objects")
          .values(batch)
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      }
      await insertLinks(db, links);
    });
    // No sweep would find content whose row a power cut had taken.
    if (objects.some(({ place }) => place !== "row")) await flush(this.db);
  }

  async read(id: string): Promise<{ place: ObjectPlace; body?: Buffer } | undefined> {
    const query = this.db.selectFrom("objects").select(["place", "body"]).where("id", "=", id);
    const row = await retryIfDisconnected(() => query.executeTakeFirst());
    return row && { place: row.place, body: row.body ? Buffer.from(row.body) : undefined };
  }

  /** Replaces what a holder holds. Resolves with the objects that it no longer does. */
  hold(holder: string, objects: string[]): Promise<string[]> {
    return this.transaction((db) => replaceHolds(db, holder, objects));
  }

  async heldBy(holder: string): Promise<string[]> {
    const rows = await this.db.selectFrom("object_links").select("object").where("holder", "=", holder).execute();
    return rows.map(({ object }) => object);
  }

  /** The holders whose names start so. A range would not do, since Postgres sorts text by the rules of a language. */
  async holders(prefix: string): Promise<string[]> {
    const query = this.db.selectFrom("object_links").select("holder").distinct();
    return (await query.where("holder", "like", `${prefix}%`).execute()).map(({ holder }) => holder);
  }

  async unheldSince(time: number): Promise<string[]> {
    const query = this.db.selectFrom("objects").select("id").where(isUnheld);
    const isOver = query.where((row) => row.or([row("created_at", "<", time), row("id", "like", `${DOOMED}%`)]));
    return (await isOver.execute()).map(({ id }) => id);
  }

  /** Deletes those that nothing holds, and then whatever only they held. */
  async collect(
    candidates: string[],
    removeContent: (id: string, place: ObjectPlace) => Promise<void>,
    concurrency = 1,
  ): Promise<void> {
    let canRemove = true;
    for (const waiting = [...candidates]; waiting.length > 0; ) {
      const batch = waiting.splice(-BATCH);
      const query = this.db.selectFrom("objects").select("id").where("id", "in", batch).where(isUnheld);
      if (!(await query.executeTakeFirst())) continue;
      const attempt = (): ReturnType<typeof deleteUnheld> => this.transaction((db) => deleteUnheld(db, batch));
      // In Postgres, a hold that is committed meanwhile fails the whole batch. The second attempt sees that hold.
      const { released, doomed } = await attempt().catch(attempt);
      for (const id of released) waiting.push(id);
      // After a failure the rest are still doomed, so that the next sweep takes them however new they are.
      if (doomed.length === 0 || !canRemove) continue;
      try {
        // A power cut must not bring back a row whose content is gone.
        await flush(this.db);
        for (const some of inBatches(doomed, concurrency))
          await Promise.all(some.map(({ id, place }) => removeContent(id.replace(/^-+/, ""), place)));
        const ids = doomed.map(({ id }) => id);
        await this.db.deleteFrom("objects").where("id", "in", ids).execute();
      } catch {
        canRemove = false;
      }
    }
  }

  private transaction<T>(work: (db: Database) => Promise<T>): Promise<T> {
    return retryIfDisconnected(() => this.db.transaction().execute(work));
  }
}

/** For a transaction that also changes the holder's own row. */
export async function replaceHolds(db: Database, holder: string, objects: string[]): Promise<string[]> {
  const held = [...new Set(objects)].filter(Boolean);
  const links = db.deleteFrom("object_links").where("holder", "=", holder);
  const released = await (held.length > 0 ? links.where("object", "not in", held) : links)
    .returning("object")
    .execute();
  await insertLinks(
    db,
    held.map((object) => ({ holder, object })),
  );
  return released.map(({ object }) => object);
}

async function insertLinks(db: Database, links: Tables["object_links"][]): Promise<void> {
  for (const batch of inBatches(links)) {
    await db
      .insertInto("object_links")
      .values(batch)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** An object with content elsewhere keeps its row until that is gone, so that a crash in between leaks nothing. */
async function deleteUnheld(
  db: Database,
  ids: string[],
): Promise<{ released: string[]; doomed: { id: string; place: ObjectPlace }[] }> {
  const rows = db.deleteFrom("objects").where("id", "in", ids).where(isUnheld).where("place", "=", "row");
  const deleted = (await rows.returning("id").execute()).map(({ id }) => id);
  const doomed = await db
    .updateTable("objects")
    .set((row) => ({ id: row(row.val(DOOMED), "||", row.ref("id")) }))
    .where("id", "in", ids)
    .where(isUnheld)
    .returning(["id", "place"])
    .execute();
  const links = db.deleteFrom("object_links").where("holder", "in", deleted).returning("object");
  const released = deleted.length > 0 ? await links.execute() : [];
  return { released: [...new Set(released.map(({ object }) => object))], doomed };
}

function isUnheld(row: ExpressionBuilder<Tables, "objects">): ExpressionWrapper<Tables, "objects", SqlBool> {
  return row.not(row.exists(row.selectFrom("object_links").select("holder").whereRef("object", "=", "objects.id")));
}

function* inBatches<T>(items: T[], size = BATCH): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
