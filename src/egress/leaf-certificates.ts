import { createSecureContext, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";
import { issueCertificate, type KeyedCertificate } from "./authority.ts";

const MAX_CACHED = 256;
const TTL_MS = 86_400_000;

/** Issues and caches the certificates that the proxy presents to sandboxes. */
export class LeafCertificates {
  /** It goes by the wall clock, as certificates do. */
  private readonly byHost = new LRUCache<string, Promise<SecureContext>>({ max: MAX_CACHED, ttl: TTL_MS, perf: Date });

  constructor(private readonly authority: () => Promise<KeyedCertificate>) {}

  contextFor(host: string): Promise<SecureContext> {
    const cached = this.byHost.get(host);
    if (cached) return cached;
    const context = this.issue(host);
    this.byHost.set(host, context);
    context.catch(() => this.byHost.delete(host));
    return context;
  }

  private async issue(host: string): Promise<SecureContext> {
    const { certificate, key } = await issueCertificate(await this.authority(), [host]);
    return createSecureContext({ cert: certificate, key });
  }
}
