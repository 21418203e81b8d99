import type { RunError, Status } from "../protocol/interaction.ts";
import type { WebhookConfig } from "../protocol/webhook.ts";
import type { StoredRequest } from "./interaction-store.ts";
import type { Sealer } from "./sealer.ts";
import type { Database } from "./tables.ts";

const BATCH_SIZE = 32;

/** This background run has ended, and its deliveries are not yet queued. */
export interface FinishedRun {
  project: string;
  id: string;
  at: number;
  status: Status;
  error?: RunError;
  config?: WebhookConfig;
}

/** The deliveries of one lane share a receiver, and wait for nothing but each other. */
export interface Lane {
  project: string;
  lane: string;
}

export interface Delivery extends Lane {
  /** This is sent as the `webhook-id` header. */
  id: string;
  attempts: number;
  message: {
    to: { webhook: string } | { uri: string };
    body: string;
    isPing?: boolean;
    firstTriedAt?: number;
  };
}

/** Stores pending deliveries, and the key that signs those to a request's own URIs. */
export class WebhookOutbox {
  constructor(
    private readonly db: Database,
    private readonly sealer: Sealer,
  ) {}

  /** Call this in the transaction that ends a run. It copies the request, because the run may be deleted at once. */
  static async addFinishedRun(db: Database, id: string, outcome: Pick<FinishedRun, "status" | "error">): Promise<void> {
    const run = db.selectFrom("interactions").select(["project", "id", "request"]).where("id", "=", id);
    const columns = { at: Date.now(), outcome: JSON.stringify({ status: outcome.status, error: outcome.error }) };
    await db
      .insertInto("webhook_endings")
      .values({ ...(await run.executeTakeFirstOrThrow()), ...columns })
      .execute();
  }

  /** Lists the oldest, of all projects. */
  async finishedRuns(): Promise<FinishedRun[]> {
    const rows = await this.db.selectFrom("webhook_endings").selectAll().orderBy("at").limit(BATCH_SIZE).execute();
    return rows.map(({ outcome, request, ...run }) => ({
      ...run,
      ...JSON.parse(outcome),
      config: this.sealer.open<StoredRequest>(request).webhook_config,
    }));
  }

  /** Replaces a finished run's row with its deliveries, unless another process has done so. */
  async enqueueDeliveries({ id }: FinishedRun, deliveries: Delivery[]): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      const { numDeletedRows } = await db.deleteFrom("webhook_endings").where("id", "=", id).executeTakeFirst();
      for (const delivery of numDeletedRows ? deliveries : []) await this.add(delivery, db);
    });
  }

  async add({ message, ...delivery }: Delivery, db = this.db): Promise<void> {
    const row = { ...delivery, due_at: Date.now(), message: this.sealer.seal(message) };
    await db.insertInto("webhook_deliveries").values(row).execute();
  }

  dueLanes(): Promise<Lane[]> {
    const due = this.db.selectFrom("webhook_deliveries").where("due_at", "<=", Date.now());
    return due.select(["project", "lane"]).distinct().execute();
  }

  /** First attempts go before retries. */
  async dueIn({ project, lane }: Lane): Promise<Delivery[]> {
    const rows = await this.db
      .selectFrom("webhook_deliveries")
      .select(["project", "id", "lane", "attempts", "message"])
      .where((row) => row.and({ project, lane }))
      .where("due_at", "<=", Date.now())
      .orderBy("attempts")
      .orderBy("due_at")
      .limit(BATCH_SIZE)
      .execute();
    return rows.map((row) => ({ ...row, message: this.sealer.open(row.message) }));
  }

  async postpone({ id, attempts, message }: Delivery, dueAt: number): Promise<void> {
    const changes = { attempts, due_at: dueAt, message: this.sealer.seal(message) };
    await this.db.updateTable("webhook_deliveries").set(changes).where("id", "=", id).execute();
  }

  async remove({ id }: Delivery): Promise<void> {
    await this.db.deleteFrom("webhook_deliveries").where("id", "=", id).execute();
  }

  /** All processes share one key, which the first to need it creates. */
  async signingKey<Key>(make: () => Promise<Key>): Promise<Key> {
    const row = await this.db.selectFrom("webhook_key").select("sealed").executeTakeFirst();
    if (row) return this.sealer.open(row.sealed);
    await this.db
      .insertInto("webhook_key")
      .values({ id: 1, sealed: this.sealer.seal(await make()) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return this.signingKey(make);
  }
}
