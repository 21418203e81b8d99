import { randomBytes } from "node:crypto";
import type { SessionRecord, SessionStore } from "../../store/session-store.ts";
import { hashOfKey } from "./keys.ts";

export const LINK_MINUTES = 10;
export const SESSION_SECONDS = 7 * 24 * 3600;

/** What a link or session opens, for as long as the key with that hash is valid. */
export interface Grant {
  project: string;
  /** Null in a link that was made with the data folder at hand. Its session follows the server's own key. */
  key_hash: string | null;
}

/**
 * A browser sends a cookie to every port of a host, so any other local server may learn it. The proof is kept where
 * only the console's origin can read it. Neither opens anything alone.
 */
export interface SessionSecrets {
  cookie: string;
  proof: string;
}

export class Sessions {
  constructor(private readonly store: SessionStore) {}

  /** The token of a link that signs in once. */
  async createLink(grant: Grant): Promise<string> {
    const token = newSecret();
    await this.keep("link", hashOfKey(token), grant, LINK_MINUTES * 60);
    return token;
  }

  spendLink(token: string): Promise<Grant | undefined> {
    return this.store.take("link", hashOfKey(token));
  }

  async open(grant: Grant): Promise<SessionSecrets> {
    const secrets = { cookie: newSecret(), proof: newSecret() };
    await this.keep("session", hashOf(secrets), grant, SESSION_SECONDS);
    return secrets;
  }

  find(secrets: SessionSecrets): Promise<Grant | undefined> {
    return this.store.find("session", hashOf(secrets));
  }

  async end(secrets: SessionSecrets): Promise<void> {
    await this.store.take("session", hashOf(secrets));
  }

  private keep(
    kind: SessionRecord["kind"],
    hash: string,
    { project, key_hash }: Grant,
    seconds: number,
  ): Promise<void> {
    return this.store.insert({ kind, hash, project, key_hash, expires_at: Date.now() + seconds * 1000 });
  }
}

function newSecret(): string {
  return randomBytes(24).toString("base64url");
}

function hashOf({ cookie, proof }: SessionSecrets): string {
  return hashOfKey(`${cookie}.${proof}`);
}
