import type { Database } from "./tables.ts";

/** These are a stored format. */
export type InboxMessage = { type: "cancel"; reason: string };

/**
 * Carries messages from any process to the owner of a running run. A message stays until the transaction that logs its
 * effect removes it, so a crash neither loses it nor lets it take effect twice.
 */
export class Inbox {
  constructor(private readonly db: Database) {}

  /** A message for a run that has ended is dropped. */
  async send(id: string, { type, ...payload }: InboxMessage): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      // This update changes nothing, but locks the run against other senders and against its own end.
      const run = await db
        .updateTable("interactions")
        .set({ status: "in_progress" })
        .where((row) => row.and({ id, status: "in_progress" }))
        .returning("project")
        .executeTakeFirst();
      if (!run) return;
      const messages = db.selectFrom("inbox").select("seq").where("interaction_id", "=", id);
      const seq = ((await messages.orderBy("seq", "desc").limit(1).executeTakeFirst())?.seq ?? 0) + 1;
      const row = { ...run, interaction_id: id, seq, type, payload: JSON.stringify(payload) };
      await db.insertInto("inbox").values(row).execute();
    });
  }

  /** Lists the messages that wait for one run or for all of an owner's runs, in the order that each run got them. */
  async pending(runs: { id: string } | { owner: string }): Promise<(InboxMessage & { runId: string })[]> {
    const rows = await this.db
      .selectFrom("inbox")
      .innerJoin("interactions", "id", "interaction_id")
      .select(["id", "type", "payload"])
      .where((row) => row.and({ ...runs, status: "in_progress" }))
      .orderBy("seq")
      .execute();
    return rows.map(({ id, type, payload }) => ({ runId: id, type, ...JSON.parse(payload) }));
  }

  /** Call this in the transaction that ends or erases the run. */
  static async clear(db: Database, id: string): Promise<void> {
    await db.deleteFrom("inbox").where("interaction_id", "=", id).execute();
  }
}
