import type { Database } from "./tables.ts";

/** In UTC, as YYYY-MM-DD. */
export function dayOf(milliseconds: number): string {
  return new Date(milliseconds).toISOString().slice(0, 10);
}

/** Tokens by day and agent. They are kept apart from runs, so that deleting a run gives nothing back. */
export class UsageStore {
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
}
