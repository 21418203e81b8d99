import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, isIP, isIPv4, isIPv6, type Socket } from "node:net";
import { connect as connectTls, createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { isPublicAddress } from "./addresses.ts";
import { BlockedError, unreachable } from "./errors.ts";
import { type InternalHosts, parseInternalHosts } from "./internal-hosts.ts";
import { defaultPort, type Target } from "./target.ts";
import { connectThrough, proxyFor, type UpstreamProxy, type UpstreamProxySettings } from "./upstream-proxy.ts";

type Resolver = (host: string) => Promise<string[]>;
/** A dialer gets an address, never a name, so that DNS cannot change the target after the check. */
type Dialer = (address: string, port: number) => Promise<Socket>;

export interface ConnectorOptions {
  /** These are the entries of BERTH_EGRESS_HOSTS. */
  internalHosts?: string[];
  upstreamProxy?: UpstreamProxySettings;
  /** These PEM certificates are trusted upstream, besides Node's own. */
  extraCertificates?: string;
  resolver?: Resolver;
  dialer?: Dialer;
}

export const DIAL_TIMEOUT_MS = 10_000;
export const HANDSHAKE_TIMEOUT_MS = 20_000;
const LOCAL_NAME = /^[^.]+$|\.(localhost|local|internal|svc|home\.arpa)$/;

/** Opens every outgoing connection. It resolves a name once, checks every address, and dials one of those. */
export class Connector {
  readonly internalHosts: InternalHosts;
  private trust: SecureContext | undefined;

  constructor(private readonly options: ConnectorOptions) {
    this.internalHosts = parseInternalHosts(options.internalHosts ?? []);
  }

  /** Another port may be another service, and plain HTTP may be overheard, so both need a declared host. */
  maySendSecrets({ host, port, tls }: Target): boolean {
    const declared = this.internalHosts.get(host);
    return declared ? port === defaultPort(tls) || port === declared.port : tls && port === 443;
  }

  proxyFor(target: Target): UpstreamProxy | undefined {
    return this.internalHosts.has(target.host) ? undefined : proxyFor(target, this.options.upstreamProxy ?? {});
  }

  /**
   * A "tunnel" carries raw bytes to the target. A connection for "requests" speaks HTTP: inside verified TLS if the
   * target uses TLS, and otherwise to the upstream proxy itself if there is one.
   */
  async connect(target: Target, purpose: "tunnel" | "requests"): Promise<Socket> {
    let socket: Socket | undefined;
    try {
      const proxy = this.proxyFor(target);
      socket = await (proxy ? this.dialProxy(target, proxy) : this.dialTarget(target));
      const signal = AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS);
      if (proxy?.tls) socket = await this.secure(socket, proxy.host, signal);
      if (proxy && (target.tls || purpose === "tunnel")) await connectThrough(socket, proxy, target, signal);
      return target.tls && purpose === "requests" ? await this.secure(socket, target.host, signal) : socket;
    } catch (error) {
      socket?.destroy();
      throw unreachable(target.host, (error as Error).name === "AbortError" ? "the handshake timed out" : error);
    }
  }

  private async dialTarget({ host, port }: Target): Promise<Socket> {
    const declared = this.internalHosts.get(host);
    if (declared) return this.dialAny(await this.resolve(declared.host), declared.port ?? port);
    const addresses = await this.resolve(host);
    if (!addresses.every((address) => isPublicAddress(address))) throw privateAddress(host);
    return this.dialAny(addresses, port);
  }

  /** Behind a proxy, public names often do not resolve here. Those are left to it, unless they look local. */
  private async dialProxy({ host }: Target, proxy: UpstreamProxy): Promise<Socket> {
    const addresses = await this.resolve(host).catch(() => undefined);
    const isPublic = addresses?.every((address) => isPublicAddress(address)) ?? !LOCAL_NAME.test(host);
    if (!isPublic) throw privateAddress(host);
    try {
      return await this.dialAny(await this.resolve(proxy.host), proxy.port);
    } catch (cause) {
      throw unreachable(`the upstream proxy for ${host}`, cause);
    }
  }

  private async resolve(host: string): Promise<string[]> {
    return isIP(host) ? [host] : (this.options.resolver ?? resolveWithSystem)(host);
  }

  private async dialAny(addresses: string[], port: number): Promise<Socket> {
    let failure: unknown;
    for (const address of [...addresses.filter(isIPv4).slice(0, 2), ...addresses.filter(isIPv6).slice(0, 2)]) {
      try {
        // Whoever uses the socket learns of a later failure when it closes.
        return (await (this.options.dialer ?? dial)(address, port)).on("error", () => {});
      } catch (error) {
        failure ??= error;
      }
    }
    throw failure ?? new Error("the name has no address");
  }

  private async secure(socket: Socket, host: string, signal: AbortSignal): Promise<Socket> {
    this.trust ??= trustWith(this.options.extraCertificates);
    const servername = isIP(host) ? undefined : host;
    const secured = connectTls({ socket, host, servername, secureContext: this.trust, rejectUnauthorized: true });
    secured.on("error", () => {});
    await once(secured, "secureConnect", { signal });
    return secured;
  }
}

function privateAddress(host: string): BlockedError {
  const fix = "If it should be reachable, the operator can declare it in BERTH_EGRESS_HOSTS.";
  return new BlockedError(host, "it is a private or local address", fix);
}

async function resolveWithSystem(host: string): Promise<string[]> {
  return (await lookup(host, { all: true })).map(({ address }) => address);
}

async function dial(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 });
  const timer = setTimeout(() => socket.destroy(new Error("the connection timed out")), DIAL_TIMEOUT_MS);
  await once(socket, "connect").finally(() => clearTimeout(timer));
  return socket;
}

/** Setting `ca` replaces Node's whole trust store, so its roots and NODE_EXTRA_CA_CERTS are added back. */
function trustWith(extra: string | undefined): SecureContext {
  if (!extra) return createSecureContext();
  const file = process.env.NODE_EXTRA_CA_CERTS;
  return createSecureContext({ ca: [...rootCertificates, ...(file ? [readFileSync(file)] : []), extra] });
}
