import type { Duplex } from "node:stream";
import type { Network } from "../protocol/environment.ts";
import { rulesOf } from "../protocol/environment.ts";
import { unlessThrown } from "../protocol/errors.ts";
import type { Fetch } from "../protocol/fetch.ts";
import type { KeyedCertificate } from "./authority.ts";
import { Ceiling } from "./ceiling.ts";
import { checkRules } from "./check-rules.ts";
import { Connector, type ConnectorOptions } from "./connector.ts";
import { EgressFilter, type FilterOptions } from "./egress-filter.ts";
import { gitHubVariables } from "./github.ts";
import { guardedFetch } from "./guarded-fetch.ts";
import { type Endpoint, endpointsOf } from "./internal-hosts.ts";
import { LeafCertificates } from "./leaf-certificates.ts";
import { Policy } from "./policy.ts";
import { type Listener, ProxyServer } from "./proxy-server.ts";

export interface EgressOptions extends ConnectorOptions {
  /** This is called only when a certificate must be issued. */
  authority: () => Promise<KeyedCertificate>;
  /** These are the host patterns of BERTH_EGRESS_CEILING. */
  ceiling?: string[];
}

export interface SessionOptions extends FilterOptions {
  network: Network | undefined;
}

/** A session is one environment's network for the length of a run. */
export interface EgressSession {
  accept(connection: Duplex, listener: Listener): void;
  /** These are the ports of the internal hosts that the rules allow. */
  endpoints: Endpoint[];
  /** This has the same rules, secrets and masking as the sandbox's own requests. */
  fetch: Fetch;
  /** These are set for the sandbox's commands, so they hold no secret. */
  variables: Record<string, string>;
  close(): void;
}

/** Every connection that is made for a sandbox or an API caller starts here. */
export class Egress {
  /** Only the address guard and the ceiling restrict this, and it adds no secrets. */
  readonly fetch: Fetch;
  private readonly ceiling: Ceiling;
  private readonly connector: Connector;
  private readonly certificates: LeafCertificates;
  private readonly sessions = new Set<EgressSession>();

  constructor(options: EgressOptions) {
    this.ceiling = new Ceiling(options.ceiling);
    this.connector = new Connector(options);
    this.certificates = new LeafCertificates(options.authority);
    const readSecret = () => Promise.reject(new Error("This session has no rule that names a credential."));
    this.fetch = this.open({ network: undefined, placeholders: [], readSecret, onDecision: () => {} }).fetch;
  }

  /** Throws a 400 for any rule that cannot be enforced. */
  check(network: Network | undefined): void {
    checkRules(rulesOf(network), this.ceiling);
  }

  maySendSecrets(target: Parameters<Connector["maySendSecrets"]>[0]): boolean {
    return this.connector.maySendSecrets(target);
  }

  open(options: SessionOptions): EgressSession {
    const policy = new Policy(rulesOf(options.network), this.ceiling);
    const filter = new EgressFilter(policy, this.connector, options);
    let proxy: ProxyServer | undefined;
    const session: EgressSession = {
      accept: (connection, listener) => {
        if (!this.sessions.has(session)) return void connection.destroy();
        proxy ??= new ProxyServer(filter, this.certificates);
        proxy.accept(connection, listener);
      },
      endpoints: endpointsOf(this.connector.internalHosts).filter(({ host }) =>
        unlessThrown(() => policy.allowHost(host)),
      ),
      fetch: guardedFetch(filter),
      variables: gitHubVariables(policy),
      close: () => {
        this.sessions.delete(session);
        filter.close();
        proxy?.close();
      },
    };
    this.sessions.add(session);
    return session;
  }

  async close(): Promise<void> {
    for (const session of this.sessions) session.close();
  }
}
