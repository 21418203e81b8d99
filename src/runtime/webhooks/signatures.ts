import type { JWK } from "jose";
import { sha256 } from "../../protocol/sha256.ts";
import { DEFAULT_PROJECT } from "../../store/tables.ts";
import type { WebhookOutbox } from "../../store/webhook-outbox.ts";
import type { WebhookRecord } from "../../store/webhook-store.ts";

const ALGORITHM = "RS256";
const TOKEN_SECONDS = 300;

export interface Signable {
  id: string;
  /** The time is in Unix seconds. */
  timestamp: number;
  body: string;
}

export function liveSecrets({ secrets }: WebhookRecord): WebhookRecord["secrets"] {
  return secrets.filter(({ expiresAt = Number.POSITIVE_INFINITY }) => expiresAt > Date.now());
}

/** Signs once with each unexpired secret, as the Standard Webhooks specification describes. */
export async function signWithSecrets(webhook: WebhookRecord, { id, timestamp, body }: Signable): Promise<string> {
  const { Webhook } = await import("standardwebhooks");
  const signedAt = new Date(timestamp * 1000);
  return liveSecrets(webhook)
    .map(({ secret }) => new Webhook(secret).sign(id, signedAt, body))
    .join(" ");
}

/**
 * Any project can name any URI, and one key signs for all, so the audience names the project too. No URI can pass for
 * another project's audience, since each is http:// or https://.
 */
export function audienceOf(project: string, uri: string): string {
  return project === DEFAULT_PROJECT ? uri : `urn:berth:${project}:${uri}`;
}

/** Makes a JWT that is valid only for this body and this audience. */
export async function signWithKey(outbox: WebhookOutbox, audience: string, message: Signable): Promise<string> {
  const { SignJWT } = await import("jose");
  const key = await outbox.signingKey(newKey);
  return new SignJWT({ body_sha256: sha256(message.body) })
    .setProtectedHeader({ alg: ALGORITHM, typ: "JWT", kid: key.kid })
    .setAudience(audience)
    .setJti(message.id)
    .setIssuedAt(message.timestamp)
    .setExpirationTime(message.timestamp + TOKEN_SECONDS)
    .sign(key);
}

export async function publicKeys(outbox: WebhookOutbox): Promise<{ keys: JWK[] }> {
  const { kty, n, e, kid } = await outbox.signingKey(newKey);
  return { keys: [{ kty, n, e, kid, alg: ALGORITHM, use: "sig" }] };
}

async function newKey(): Promise<JWK> {
  const { calculateJwkThumbprint, exportJWK, generateKeyPair } = await import("jose");
  const key = await exportJWK((await generateKeyPair(ALGORITHM, { extractable: true })).privateKey);
  return { ...key, kid: await calculateJwkThumbprint(key) };
}
