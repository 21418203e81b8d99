import { randomUUID } from "node:crypto";
import type { Delivery, FinishedRun } from "../../store/webhook-outbox.ts";
import type { WebhookRecord } from "../../store/webhook-store.ts";

/** Deliveries go to the run's own URIs if it has any, and otherwise to the webhooks that subscribe. */
export function deliveriesOf(
  { project, id, at, status, error, config }: FinishedRun,
  all: WebhookRecord[],
): Delivery[] {
  const type = `interaction.${status}`;
  const data = { id, error_code: error?.code, error_message: error?.message };
  const body = bodyOf(type, at, { data, user_metadata: config?.user_metadata });
  const receivers = config?.uris?.length
    ? [...new Set(config.uris)].map((uri) => ({ uri }))
    : all
        .filter(({ shown }) => shown.state === "enabled" && shown.subscribed_events.some((event) => event === type))
        .map(({ shown }) => ({ webhook: shown.id }));
  return receivers.map((to) => deliveryOf(project, { to, body }));
}

export function pingOf(project: string, webhook: string): Delivery {
  const body = bodyOf("webhook.ping", Date.now(), { data: { id: webhook } });
  return deliveryOf(project, { to: { webhook }, body, isPing: true });
}

function bodyOf(type: string, at: number, content: object): string {
  return JSON.stringify({ type, version: "v1", timestamp: new Date(at).toISOString(), ...content });
}

function deliveryOf(project: string, message: Delivery["message"]): Delivery {
  const { to } = message;
  const lane = "webhook" in to ? to.webhook : new URL(to.uri).origin;
  return { project, id: `msg_${randomUUID()}`, lane, attempts: 0, message };
}
