import type { Database, Tables } from "./tables.ts";

export type SessionRecord = Tables["sessions"];

/** The console's sign-in links and sessions, by the hashes of their secrets. */
export class SessionStore {
  constructor(private readonly db: Database) {}

  /** Also clears out those that have expired. */
  async insert(record: SessionRecord): Promise<void> {
    await this.db.deleteFrom("sessions").where("expires_at", "<=", Date.now()).execute();
    await this.db.insertInto("sessions").values(record).execute();
  }

  find(kind: SessionRecord["kind"], hash: string): Promise<SessionRecord | undefined> {
    const live = this.db.selectFrom("sessions").selectAll().where("expires_at", ">", Date.now());
    return live.where((row) => row.and({ kind, hash })).executeTakeFirst();
  }

  /** One statement, so that of two callers only one gets the record. */
  take(kind: SessionRecord["kind"], hash: string): Promise<SessionRecord | undefined> {
    const live = this.db.deleteFrom("sessions").where("expires_at", ">", Date.now());
    return live
      .where((row) => row.and({ kind, hash }))
      .returningAll()
      .executeTakeFirst();
  }
}
