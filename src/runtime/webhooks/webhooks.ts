import { randomBytes, randomUUID } from "node:crypto";
import { BerthError } from "../../protocol/errors.ts";
import { mapPage, type Page, type PageQuery } from "../../protocol/paging.ts";
import type { CreateWebhook, RotateSecret, UpdateWebhook, Webhook } from "../../protocol/webhook.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Store } from "../../store/store.ts";
import type { WebhookRecord } from "../../store/webhook-store.ts";
import { checkUri } from "./check-uri.ts";
import { pingOf } from "./messages.ts";
import { liveSecrets, publicKeys } from "./signatures.ts";

export const MAX_WEBHOOKS = 1000;
export const MAX_LIVE_SECRETS = 10;
const OVERLAP_MS = 24 * 3600_000;

/** Manages the registered webhooks. A secret is shown only once, when it is created. */
export class Webhooks {
  constructor(
    private readonly store: Store,
    private readonly settings: Settings,
  ) {}

  async create(project: string, body: CreateWebhook): Promise<Webhook> {
    checkUri(this.settings, body.uri);
    if ((await this.store.webhooks.count(project)) >= MAX_WEBHOOKS) {
      throw new BerthError("failed_precondition", `A project holds ${MAX_WEBHOOKS} webhooks. Delete some.`);
    }
    const [id, secret, now] = [randomUUID(), newSecret(), new Date().toISOString()];
    const webhook: WebhookRecord = {
      shown: { id, ...body, state: "enabled", create_time: now, update_time: now },
      secrets: [{ secret }],
    };
    await this.store.webhooks.insert(project, id, webhook);
    return { ...viewOf(webhook), new_signing_secret: secret };
  }

  async view(project: string, id: string): Promise<Webhook> {
    return viewOf((await this.store.webhooks.find(project, id)) ?? missing(id));
  }

  async list(project: string, query: PageQuery): Promise<Page<Webhook>> {
    return mapPage(await this.store.webhooks.list(project, query), viewOf);
  }

  async update(project: string, id: string, changes: UpdateWebhook): Promise<Webhook> {
    if (changes.uri !== undefined) checkUri(this.settings, changes.uri);
    return this.change(project, id, (webhook) => ({ ...webhook, shown: { ...webhook.shown, ...changes } }));
  }

  async delete(project: string, id: string): Promise<void> {
    if (!(await this.store.webhooks.delete(project, id))) missing(id);
  }

  async ping(project: string, id: string): Promise<void> {
    await this.view(project, id);
    await this.store.outbox.add(pingOf(project, id));
  }

  async rotate(project: string, id: string, { revocation_behavior }: RotateSecret): Promise<{ secret: string }> {
    const secret = newSecret();
    await this.change(project, id, (webhook) => {
      const kept = revocation_behavior === "revoke_previous_secrets_immediately" ? [] : liveSecrets(webhook);
      if (kept.length >= MAX_LIVE_SECRETS) {
        const fix = "Wait for one to expire, or send revoke_previous_secrets_immediately.";
        throw new BerthError("failed_precondition", `The webhook has ${MAX_LIVE_SECRETS} secrets. ${fix}`);
      }
      return {
        ...webhook,
        secrets: [{ secret }, ...kept.map((old) => ({ expiresAt: Date.now() + OVERLAP_MS, ...old }))],
      };
    });
    return { secret };
  }

  /** Returns the JWKS with which receivers verify deliveries to a request's own URIs. */
  publicKeys(): Promise<object> {
    return publicKeys(this.store.outbox);
  }

  private async change(project: string, id: string, edit: (webhook: WebhookRecord) => WebhookRecord): Promise<Webhook> {
    const update_time = new Date().toISOString();
    const changed = await this.store.webhooks.update(project, id, (webhook) =>
      edit({ ...webhook, shown: { ...webhook.shown, update_time } }),
    );
    return viewOf(changed ?? missing(id));
  }
}

function newSecret(): string {
  return `whsec_${randomBytes(32).toString("base64")}`;
}

function viewOf(webhook: WebhookRecord): Webhook {
  const signing_secrets = liveSecrets(webhook).map(({ secret, expiresAt }) => ({
    truncated_secret: `whsec_...${secret.slice(-5)}`,
    expire_time: expiresAt ? new Date(expiresAt).toISOString() : undefined,
  }));
  return { ...webhook.shown, signing_secrets };
}

function missing(id: string): never {
  throw new BerthError("not_found", `There is no webhook "${id}". List the webhooks to see their ids.`);
}
