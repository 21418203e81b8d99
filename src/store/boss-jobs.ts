import PgBoss from "pg-boss";
import { sha256 } from "../protocol/sha256.ts";
import { Jobs, MAX_ACTIVE } from "./jobs.ts";
import { KEEP_ALIVE } from "./postgres.ts";

/** Batches are small, so that a burst spreads over the replicas. */
const BATCH_SIZE = 16;
/** A job whose handler died comes due again after `expireInSeconds`, as does one that takes longer. */
const JOB_OPTIONS = { expireInSeconds: 30, retryDelay: 5, retryLimit: 1_000_000 };

const DEADLOCK = "40P01";

/** Keeps jobs in pg-boss, for replicas that share a database. */
export class BossJobs extends Jobs {
  private started: Promise<PgBoss> | undefined;
  private readonly queues = new Set<string>();

  constructor(
    private readonly url: string,
    onError: (error: unknown) => void,
  ) {
    super(onError);
  }

  /** The key decides the job's id, and a job is deleted when it is done, so one key has one job at a time. */
  async send(queue: string, key: string, data: object): Promise<void> {
    const id = sha256(key).slice(0, 32);
    await (await this.withQueue(queue)).send(nameOf(queue), data, { ...JOB_OPTIONS, id });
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
    this.poll(async () => {
      if (isFetching || active >= MAX_ACTIVE) return;
      isFetching = true;
      try {
        // The queue is created on each poll until it exists, because the database may be down at the start.
        const boss = await this.withQueue(queue);
        for (const job of await boss.fetch<Data>(name, { batchSize: BATCH_SIZE })) this.track(attempt(boss, job));
      } finally {
        isFetching = false;
      }
    });
  }

  override async close(): Promise<void> {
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
}

function nameOf(queue: string): string {
  return queue.replace(/\W/g, "-");
}
