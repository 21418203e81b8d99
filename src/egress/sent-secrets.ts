import { LRUCache } from "lru-cache";
import { variantsOf } from "./masker.ts";

const MAX_HOSTS = 256;
const MAX_OLDER_SECRETS = 16;

interface Sent {
  secrets: string[];
  variants: Buffer[];
}

/** Remembers the secrets sent to each host, because a host may store one and show it in a later response. */
export class SentSecrets {
  private readonly byHost = new LRUCache<string, Sent>({ max: MAX_HOSTS });

  /** Returns all that must be masked in this host's responses. */
  add(host: string, secrets: string[]): Buffer[] {
    const known: Sent = this.byHost.peek(host) ?? { secrets: [], variants: [] };
    if (secrets.every((secret) => known.secrets.includes(secret))) return known.variants;
    const all = [...new Set([...secrets, ...known.secrets.slice(0, MAX_OLDER_SECRETS)])];
    const variants = variantsOf(all);
    this.byHost.set(host, { secrets: all, variants });
    return variants;
  }
}
