import type { Database, Tables } from "./tables.ts";

export type SessionRecord = Tables["sessions"];

/** Stores the console's sign-in links and sessions, by the hashes of their secrets. */
export class SessionStore {
  constructor(private readonly db: Database) {}

  /** Also deletes the records that have expired. */
  async insert(record: SessionRecord): Promise<void> {
    await this.db.deleteFrom("sessions").where("expires_at", "<=", Date.now()).execute();
    await this.db.insertInto("sessions").values(record).execute();
  }

  find(kind: SessionRecord["kind"], hash: string): Promise<SessionRecord | undefined> {
    const live = this.db.selectFrom("sessions").selectAll().where("expires_at", ">", Date.now());
    return live.where((row) => row.and({ kind, hash })).executeTakeFirst();
  }

  /** Reads and deletes in one statement, so that only one of two callers gets the record. */
  take(kind: SessionRecord["kind"], hash: string): Promise<SessionRecord | undefined> {
    const live = this.db.deleteFrom("sessions").where("expires_at", ">", Date.now());
    return live
      .where((row) => row.and({ kind, hash }))
      .returningAll()
      .executeTakeFirst();
  }
}
