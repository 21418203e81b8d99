import { Mutex } from "async-mutex";
import { sql } from "kysely";
import { costOf } from "../protocol/conversation.ts";
import { eventTypesWith } from "../protocol/events.ts";
import type { Database } from "./tables.ts";

/** Returns the day in UTC, as YYYY-MM-DD. */
export function dayOf(milliseconds: number): string {
  return new Date(milliseconds).toISOString().slice(0, 10);
}

/** Keeps tokens by day and agent, apart from the runs, so that deleting a run gives nothing back. */
export class UsageStore {
  private readonly queue = new Mutex();

  constructor(private readonly db: Database) {}

  static async add(db: Database, row: { project: string; day: string; agent: string; tokens: number }): Promise<void> {
    await db
      .insertInto("usage")
      .values(row)
      .onConflict((conflict) =>
        conflict
          .columns(["project", "day", "agent"])
          .doUpdateSet((old) => ({ tokens: old("usage.tokens", "+", row.tokens) })),
      )
      .execute();
  }

  since(project: string, day: string): Promise<{ day: string; agent: string; tokens: number }[]> {
    const rows = this.db.selectFrom("usage").select(["day", "agent", "tokens"]);
    return rows.where("project", "=", project).where("day", ">=", day).orderBy("day").execute();
  }

  async today(project: string): Promise<number> {
    return (await this.since(project, dayOf(Date.now()))).reduce((sum, { tokens }) => sum + tokens, 0);
  }

  /** Sums what the project's other runs, in any process, have accrued today in model calls that are not yet settled. */
  async underWay({ project, id }: { project: string; id: string }): Promise<number> {
    const rows = await this.db
      .selectFrom("interactions as run")
      .select((run) =>
        run
          .selectFrom("events")
          .select(sql<string | null>`case when type = 'accrued' then payload end`.as("payload"))
          .whereRef("interaction_id", "=", "run.id")
          .where("type", "in", ["accrued", ...eventTypesWith("hasUsage")])
          .orderBy("seq", "desc")
          .limit(1)
          .as("accrued"),
      )
      .where((run) => run.and({ project, status: "in_progress" }))
      .where("id", "!=", id)
      .where("updated_at", ">=", Date.parse(dayOf(Date.now())))
      .execute();
    return rows.reduce((sum, { accrued }) => sum + (accrued ? costOf(JSON.parse(accrued).estimate) : 0), 0);
  }

  /** Runs `work` after all that this process has passed here before. */
  oneAtATime<T>(work: () => Promise<T>): Promise<T> {
    return this.queue.runExclusive(work);
  }
}
