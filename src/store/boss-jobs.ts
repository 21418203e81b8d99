import PgBoss from "pg-boss";
import { sha256 } from "../protocol/sha256.ts";
import type { Jobs } from "./jobs.ts";
import { KEEP_ALIVE } from "./postgres.ts";

const POLL_MS = 250;
export const MAX_ACTIVE = 256;
/** Batches are small, so that a burst spreads over the replicas. */
const BATCH_SIZE = 16;
/** A job whose handler died comes due again after `expireInSeconds`, as does one that takes longer. */
const JOB_OPTIONS = { expireInSeconds: 30, retryDelay: 5, retryLimit: 1_000_000 };

const DEADLOCK = "40P01";

/** Keeps jobs in pg-boss, for replicas that share a database. */
export class BossJobs implements Jobs {
  private started: Promise<PgBoss> | undefined;
  private readonly queues = new Set<string>();
  private readonly timers: NodeJS.Timeout[] = [];
  private readonly pending = new Set<Promise<unknown>>();

  constructor(
    private readonly url: string,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** The key decides the job's id, and a job is deleted when it is done, so one key has one job at a time. */
  async send(queue: string, key: string, data: object, startAt?: number): Promise<void> {
    const id = sha256(key).slice(0, 32);
    const startAfter = startAt === undefined ? undefined : new Date(startAt);
    await (await this.withQueue(queue)).send(nameOf(queue), data, { ...JOB_OPTIONS, id, startAfter });
  }

  /** pg-boss's own workers wait for a whole batch, in which one host that never answers would hold up the rest. */
  work<Data>(queue: string, handle: (data: Data) => Promise<void>): void {
    const name = nameOf(queue);
    let active = 0;
    let isFetching = false;
    const attempt = async (boss: PgBoss, { id, data }: PgBoss.Job<Data>): Promise<void> => {
      active += 1;
      try {
        await handle(data);
        await boss.deleteJob(name, id);
      } catch (error) {
        await boss.fail(name, id);
        throw error;
      } finally {
        active -= 1;
      }
    };
    const fetchDue = async (): Promise<void> => {
      if (isFetching || active >= MAX_ACTIVE) return;
      isFetching = true;
      try {
        // The queue is created on each poll until it exists, because the database may be down at the start.
        const boss = await this.withQueue(queue);
        for (const job of await boss.fetch<Data>(name, { batchSize: BATCH_SIZE })) this.track(attempt(boss, job));
      } finally {
        isFetching = false;
      }
    };
    this.timers.push(setInterval(() => this.track(fetchDue()), POLL_MS));
  }

  async stop(): Promise<void> {
    for (const timer of this.timers.splice(0)) clearInterval(timer);
    while (this.pending.size > 0) await Promise.all(this.pending);
  }

  async close(): Promise<void> {
    await this.stop();
    await (await this.started?.catch(() => undefined))?.stop({ graceful: false });
  }

  private async withQueue(queue: string): Promise<PgBoss> {
    this.started ??= this.start();
    const boss = await this.started.catch((error) => {
      this.started = undefined;
      throw error;
    });
    // Replicas that start together can deadlock in here, and Postgres then lets one of them through.
    while (!this.queues.has(queue)) {
      await boss.createQueue(nameOf(queue)).then(
        () => this.queues.add(queue),
        (error) => error.code === DEADLOCK || Promise.reject(error),
      );
    }
    return boss;
  }

  private start(): Promise<PgBoss> {
    const options = { connectionString: this.url, application_name: "berth jobs", max: 4, schedule: false };
    // The pool's errors carry their whole connection, which does not belong in a log.
    const report = ({ message }: Error): void => this.onError(new Error(message));
    return new PgBoss({ ...options, ...KEEP_ALIVE, maintenanceIntervalSeconds: 5 }).on("error", report).start();
  }

  private track(work: Promise<unknown>): void {
    const tracked: Promise<unknown> = work.catch(this.onError).finally(() => this.pending.delete(tracked));
    this.pending.add(tracked);
  }
}

function nameOf(queue: string): string {
  return queue.replace(/\W/g, "-");
}
