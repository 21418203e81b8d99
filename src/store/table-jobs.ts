import { Jobs, MAX_ACTIVE } from "./jobs.ts";
import type { Database, Tables } from "./tables.ts";

/** An active job is repeatedly postponed by this much, so that it comes due again if its handler dies. */
const LEASE_MS = 15_000;
const RETRY_MS = 5000;

type Job = Tables["jobs"];

/** Keeps jobs in a table, for a single machine. */
export class TableJobs extends Jobs {
  constructor(
    private readonly db: Database,
    onError: (error: unknown) => void,
  ) {
    super(onError);
  }

  async send(queue: string, key: string, data: object): Promise<void> {
    await this.db
      .insertInto("jobs")
      .values({ queue, key, data: JSON.stringify(data), due_at: Date.now() })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }

  work<Data>(queue: string, handle: (data: Data) => Promise<void>): void {
    const active = new Set<string>();
    this.poll(async () => {
      const due = this.db.selectFrom("jobs").selectAll().where("queue", "=", queue).where("due_at", "<=", Date.now());
      for (const job of await due.orderBy("due_at").limit(MAX_ACTIVE).execute()) {
        if (active.has(job.key) || active.size >= MAX_ACTIVE) continue;
        active.add(job.key);
        this.track(this.attempt(job, handle).finally(() => active.delete(job.key)));
      }
    });
  }

  private async attempt<Data>({ queue, key, data, due_at }: Job, handle: (data: Data) => Promise<void>): Promise<void> {
    const postpone = async (milliseconds: number, only: Partial<Job> = {}): Promise<boolean> => {
      const update = this.db.updateTable("jobs").set({ due_at: Date.now() + milliseconds });
      return Boolean((await update.where((job) => job.and({ queue, key, ...only })).executeTakeFirst()).numUpdatedRows);
    };
    if (!(await postpone(LEASE_MS, { due_at }))) return;
    const renewal = setInterval(() => postpone(LEASE_MS).catch(this.onError), LEASE_MS / 3);
    try {
      await handle(JSON.parse(data)).finally(() => clearInterval(renewal));
    } catch (error) {
      await postpone(RETRY_MS);
      throw error;
    }
    await this.db
      .deleteFrom("jobs")
      .where((job) => job.and({ queue, key }))
      .execute();
  }
}
