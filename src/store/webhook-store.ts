import type { Webhook } from "../protocol/webhook.ts";

export interface WebhookRecord {
  shown: Omit<Webhook, "signing_secrets">;
  /** The newest secret comes first. */
  secrets: { secret: string; expiresAt?: number }[];
  deliveredAt?: number;
}
