import { createSecureContext, type SecureContext } from "node:tls";
import { issueCertificate, type KeyedCertificate } from "./authority.ts";

const MAX_CACHED = 256;
const TTL_MS = 86_400_000;

/** Issues and caches the certificates that the proxy presents to sandboxes. */
export class LeafCertificates {
  private readonly byHost = new Map<string, { context: Promise<SecureContext>; expires: number }>();

  constructor(private readonly authority: () => Promise<KeyedCertificate>) {}

  contextFor(host: string): Promise<SecureContext> {
    const cached = this.byHost.get(host);
    const entry =
      cached && cached.expires > Date.now() ? cached : { context: this.issue(host), expires: Date.now() + TTL_MS };
    this.byHost.delete(host);
    this.byHost.set(host, entry);
    const [leastRecent] = this.byHost.keys();
    if (leastRecent !== undefined && this.byHost.size > MAX_CACHED) this.byHost.delete(leastRecent);
    entry.context.catch(() => this.byHost.delete(host));
    return entry.context;
  }

  private async issue(host: string): Promise<SecureContext> {
    const { certificate, key } = await issueCertificate(await this.authority(), [host]);
    return createSecureContext({ cert: certificate, key });
  }
}
