import { createSecureContext, type SecureContext } from "node:tls";
import { issueCertificate, type KeyedCertificate } from "./authority.ts";

const MAX_KEPT = 256;
const KEPT_FOR_MS = 86_400_000;

/** The certificates that the proxy shows to sandboxes, made on first use. */
export class LeafCertificates {
  private readonly byHost = new Map<string, { context: Promise<SecureContext>; expires: number }>();

  constructor(private readonly authority: () => Promise<KeyedCertificate>) {}

  contextFor(host: string): Promise<SecureContext> {
    const kept = this.byHost.get(host);
    const entry =
      kept && kept.expires > Date.now() ? kept : { context: this.issue(host), expires: Date.now() + KEPT_FOR_MS };
    this.byHost.delete(host);
    this.byHost.set(host, entry);
    const [leastRecent] = this.byHost.keys();
    if (leastRecent !== undefined && this.byHost.size > MAX_KEPT) this.byHost.delete(leastRecent);
    entry.context.catch(() => this.byHost.delete(host));
    return entry.context;
  }

  private async issue(host: string): Promise<SecureContext> {
    const { certificate, key } = await issueCertificate(await this.authority(), [host]);
    return createSecureContext({ cert: certificate, key });
  }
}
