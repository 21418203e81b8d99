import type { Webhook } from "../protocol/webhook.ts";
import type { DocumentStore } from "./document-store.ts";

export interface WebhookRecord {
  shown: Omit<Webhook, "signing_secrets">;
  /** The newest secret comes first. */
  secrets: { secret: string; expiresAt?: number }[];
  deliveredAt?: number;
}

export type WebhookStore = DocumentStore<WebhookRecord>;
