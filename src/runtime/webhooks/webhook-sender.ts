import { messageOf } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { Jobs } from "../../store/jobs.ts";
import type { Store } from "../../store/store.ts";
import type { Delivery, Lane } from "../../store/webhook-outbox.ts";
import type { WebhookRecord } from "../../store/webhook-store.ts";
import type { BackgroundTasks } from "../background-tasks.ts";
import type { Log } from "../log.ts";
import { deliveriesOf } from "./messages.ts";
import { audienceOf, type Signable, signWithKey, signWithSecrets } from "./signatures.ts";
import { MAX_WEBHOOKS } from "./webhooks.ts";

const QUEUE = "webhook-lanes";
const POLL_MS = 250;
export const RESPONSE_TIMEOUT_MS = 10_000;
const FIRST_RETRY_MS = 2000;
const LONGEST_RETRY_MS = 3600_000;
export const GIVE_UP_MS = 24 * 3600_000;

interface Receiver {
  uri: string;
  sign(message: Signable): Promise<string>;
}

/** Sends the outbox's deliveries. Each job serves one receiver, so a slow receiver occupies only one job. */
export class WebhookSender {
  constructor(
    private readonly store: Store,
    private readonly fetch: Fetch,
    private readonly log: Log,
  ) {}

  start(jobs: Jobs, tasks: BackgroundTasks): void {
    const { outbox, webhooks } = this.store;
    jobs.work<Lane>(QUEUE, async (lane) => {
      const due = await outbox.dueIn(lane);
      await this.store.flush();
      await Promise.all(due.map((delivery) => this.attempt(delivery)));
    });
    tasks.every(POLL_MS, "announcing runs", async () => {
      for (const run of await outbox.finishedRuns()) {
        const { items } = await webhooks.list(run.project, { page_size: MAX_WEBHOOKS });
        await outbox.enqueueDeliveries(run, deliveriesOf(run, items));
      }
      for (const lane of await outbox.dueLanes()) await jobs.send(QUEUE, `${lane.project}/${lane.lane}`, lane);
    });
  }

  private async attempt(delivery: Delivery): Promise<void> {
    const { outbox } = this.store;
    const receiver = await this.receiverOf(delivery);
    if (!receiver) return outbox.remove(delivery);
    const { id, lane, message } = delivery;
    const { firstTriedAt = Date.now(), isPing } = message;

    const failure = await this.post(receiver, delivery).catch(messageOf);
    if (failure === undefined) {
      await this.changeWebhook(delivery, (webhook) => ({ ...webhook, deliveredAt: Date.now() }));
      return outbox.remove(delivery);
    }

    const attempts = delivery.attempts + 1;
    const isLast = isPing || Date.now() >= firstTriedAt + GIVE_UP_MS;
    this.log.warn({ delivery: id, receiver: lane, attempts, failure }, `webhook ${isLast ? "given up" : "failed"}`);
    if (!isLast) {
      const wait = Math.min(FIRST_RETRY_MS * 2 ** delivery.attempts, LONGEST_RETRY_MS);
      const dueAt = Math.min(Date.now() + wait, firstTriedAt + GIVE_UP_MS);
      return outbox.postpone({ ...delivery, attempts, message: { ...message, firstTriedAt } }, dueAt);
    }
    if (!isPing) await this.changeWebhook(delivery, (webhook) => disabledIfFailing(webhook, firstTriedAt));
    await outbox.remove(delivery);
  }

  /** The receiver is read for each attempt, so that a corrected URI or a new secret applies to retries. */
  private async receiverOf({ project, message: { to, isPing } }: Delivery): Promise<Receiver | undefined> {
    if ("uri" in to) {
      return { uri: to.uri, sign: (message) => signWithKey(this.store.outbox, audienceOf(project, to.uri), message) };
    }
    const webhook = await this.store.webhooks.find(project, to.webhook);
    if (!webhook || (webhook.shown.state !== "enabled" && !isPing)) return undefined;
    return { uri: webhook.shown.uri, sign: (message) => signWithSecrets(webhook, message) };
  }

  /** Returns the cause of a failure, or undefined on success. */
  private async post({ uri, sign }: Receiver, { id, message: { body } }: Delivery): Promise<string | undefined> {
    const timestamp = Math.floor(Date.now() / 1000);
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": String(timestamp),
      "webhook-signature": await sign({ id, timestamp, body }),
    };
    const signal = AbortSignal.timeout(RESPONSE_TIMEOUT_MS);
    const response = await this.fetch(uri, { method: "POST", headers, body, redirect: "manual", signal });
    await response.body?.cancel().catch(() => {});
    return response.ok ? undefined : `It answered ${response.status}.`;
  }

  private async changeWebhook(
    { project, message: { to } }: Delivery,
    change: (webhook: WebhookRecord) => WebhookRecord,
  ): Promise<void> {
    if ("webhook" in to) await this.store.webhooks.update(project, to.webhook, change);
  }
}

/** A receiver that rejects one event stays enabled if it has accepted another since. */
function disabledIfFailing(webhook: WebhookRecord, since: number): WebhookRecord {
  if ((webhook.deliveredAt ?? 0) > since) return webhook;
  const update_time = new Date().toISOString();
  return { ...webhook, shown: { ...webhook.shown, state: "disabled_due_to_failed_deliveries", update_time } };
}
