import { setMaxListeners } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";
import { BerthError } from "../protocol/errors.ts";
import { type DetectedProtocol, peekProtocol } from "./client-hello.ts";
import type { EgressFilter } from "./egress-filter.ts";
import { BlockedError } from "./errors.ts";
import { pairsOf, without } from "./headers.ts";
import type { Endpoint } from "./internal-hosts.ts";
import type { LeafCertificates } from "./leaf-certificates.ts";
import { type ConnectionState, endWithError, pipeToClient, relayRequest, relayWebSocket } from "./relay.ts";
import { normalizeHost, parseHostPort, type Target } from "./target.ts";
import { MAX_HEADER_BYTES } from "./upstream.ts";

/** A program reaches the `proxy` listener through the proxy variables, and the others by a name and a port. */
export type Listener = "proxy" | "http" | "https" | Endpoint;

export const MAX_CONNECTIONS = 512;
export const HANDSHAKE_TIMEOUT_MS = 60_000;
/** On these ports an error is sent inside TLS, where clients show it. Other ports may not speak HTTP at all. */
const HTTPS_PORTS = [443, 8443];
/** TLS waits for each write to the sandbox, so a larger buffer gives fewer and larger writes. */
const WRITE_BUFFER_BYTES = 256 * 1024;
const UNKNOWN_HOST = "(unknown)";

/** Accepts a sandbox's connections, finds the host of each, and either tunnels it or relays its requests. */
export class ProxyServer {
  private readonly connections = new Set<Duplex>();
  private readonly states = new WeakMap<Duplex, ConnectionState>();
  private readonly server = createServer({ maxHeaderSize: MAX_HEADER_BYTES, requestTimeout: 0, keepAliveTimeout: 0 });
  private requestsInFlight = 0;

  constructor(
    private readonly filter: EgressFilter,
    private readonly certificates: LeafCertificates,
  ) {
    this.server.on("request", (request, response) => this.onRequest(request, response));
    this.server.on("upgrade", (request, client, head) => this.onUpgrade(request, client, head));
    this.server.on("connect", (request, client, head) => {
      client.unshift(head);
      this.onConnect(request, client).catch(() => client.destroy());
    });
  }

  accept(client: Duplex, listener: Listener): void {
    client.on("error", () => client.destroy());
    if (client.destroyed) return;
    if (this.connections.size >= MAX_CONNECTIONS) {
      this.drop(client, UNKNOWN_HOST, 0, `over ${MAX_CONNECTIONS} connections are open`);
      return;
    }
    const timer = setTimeout(() => client.destroy(), HANDSHAKE_TIMEOUT_MS).unref();
    const closed = new AbortController();
    setMaxListeners(0, closed.signal);
    const state: ConnectionState = { closed: closed.signal, clearHandshakeTimeout: () => clearTimeout(timer) };
    this.connections.add(client);
    client.once("close", () => {
      this.connections.delete(client);
      clearTimeout(timer);
      closed.abort();
    });
    if (listener === "https") this.onDirectTls(client, state).catch(() => client.destroy());
    else if (typeof listener === "string") this.readRequests(client, state);
    else this.connect(client, state, listener, { isProxyClient: false }).catch(() => client.destroy());
  }

  close(): void {
    for (const client of this.connections) client.destroy();
  }

  private async onDirectTls(client: Duplex, state: ConnectionState): Promise<void> {
    const protocol = await peekProtocol(client);
    const host = protocol.kind === "tls" ? normalizeHost(protocol.serverName ?? "") : undefined;
    if (host === undefined) return this.drop(client, UNKNOWN_HOST, 443, "the TLS handshake names no host");
    const target = { host, port: 443, tls: true };
    const { upstream, failure } = await this.open(target);
    if (!upstream) return this.intercept(client, { ...state, target, failure });
    state.clearHandshakeTimeout();
    pipeToClient(upstream, upstream, client);
    this.filter.record({ host, port: 443 });
    client.pipe(upstream);
  }

  private async onConnect(request: IncomingMessage, client: Duplex): Promise<void> {
    const { host, port } = parseHostPort(request.url ?? "") ?? {};
    const state = this.stateOf(client);
    if (host === undefined || port === undefined || state.target) {
      return endWithError(client, new BerthError("invalid_request", "CONNECT takes host:port, and cannot be nested."));
    }
    return this.connect(client, state, { host, port }, { isProxyClient: true });
  }

  private async connect(
    client: Duplex,
    state: ConnectionState,
    { host, port }: Endpoint,
    { isProxyClient }: { isProxyClient: boolean },
  ): Promise<void> {
    const target = { host, port, tls: port !== 80 };
    // Plain HTTP is always read, or its Host could name another site at the same address.
    const { upstream, failure } = target.tls ? await this.open(target) : {};
    if (failure && !HTTPS_PORTS.includes(port)) {
      // Any other client would take the error's text for its server's answer.
      return isProxyClient ? endWithError(client, failure) : void client.destroy(failure as Error);
    }
    if (isProxyClient) client.write("HTTP/1.1 200 Connection established\r\n\r\n");
    if (upstream) {
      // In some protocols the server speaks first.
      upstream.once("data", state.clearHandshakeTimeout);
      pipeToClient(upstream, upstream, client);
      this.filter.record({ host, port });
    }
    const protocol = await peekProtocol(client);
    const problem = problemWith(protocol, host);
    if (problem) return this.drop(client, host, port, problem);
    if (upstream) {
      state.clearHandshakeTimeout();
      return void client.pipe(upstream);
    }
    const inside = { ...state, target: { ...target, tls: protocol.kind === "tls" }, failure };
    return inside.target.tls ? this.intercept(client, inside) : this.readRequests(client, inside);
  }

  /** Returns neither field if the host is allowed but its requests must be inspected. */
  private async open(target: Target): Promise<{ upstream?: Socket; failure?: unknown }> {
    try {
      return { upstream: await this.filter.tunnel(target) };
    } catch (failure) {
      this.filter.record({ host: target.host, port: target.port }, failure);
      return { failure };
    }
  }

  private async intercept(client: Duplex, state: ConnectionState & { target: Target }): Promise<void> {
    const secureContext = await this.certificates.contextFor(state.target.host);
    if (client.destroyed) return;
    const options = { isServer: true, secureContext, ALPNProtocols: ["http/1.1"], highWaterMark: WRITE_BUFFER_BYTES };
    const inside = new TLSSocket(client, options);
    inside.on("error", (error) => client.destroy(error)).once("close", () => client.destroy());
    this.readRequests(inside, state);
  }

  private readRequests(client: Duplex, state: ConnectionState): void {
    this.states.set(client, state);
    this.server.emit("connection", client);
    client.resume();
  }

  private onRequest(request: IncomingMessage, response: ServerResponse): void {
    const state = this.stateOf(request.socket);
    state.clearHandshakeTimeout();
    // Requests are counted too, because one connection can pipeline any number of them.
    if (this.requestsInFlight >= MAX_CONNECTIONS) {
      this.drop(request.socket, UNKNOWN_HOST, 0, `over ${MAX_CONNECTIONS} requests are under way`);
      return;
    }
    this.requestsInFlight++;
    void relayRequest(this.filter, state, request, response).finally(() => this.requestsInFlight--);
  }

  private onUpgrade(request: IncomingMessage, client: Duplex, head: Buffer): void {
    const state = this.stateOf(client);
    client.unshift(head);
    if (request.method === "GET" && request.headers.upgrade?.toLowerCase() === "websocket") {
      state.clearHandshakeTimeout();
      relayWebSocket(this.filter, state, request, client).catch(() => client.destroy());
      return;
    }
    // Another protocol, such as h2c, would bypass the rules, so the request is parsed again without `Upgrade`.
    const lines = without(pairsOf(request.rawHeaders), ["upgrade"]).map(([name, value]) => `${name}: ${value}\r\n`);
    client.unshift(Buffer.from(`${request.method} ${request.url} HTTP/1.1\r\n${lines.join("")}\r\n`, "latin1"));
    this.readRequests(client, state);
  }

  private stateOf(client: Duplex): ConnectionState {
    return this.states.get(client) as ConnectionState;
  }

  private drop(client: Duplex, host: string, port: number, reason: string): void {
    if (!client.destroyed) this.filter.record({ host, port }, new BlockedError(host, reason, ""));
    client.destroy();
  }
}

function problemWith(protocol: DetectedProtocol, host: string): string | undefined {
  if (protocol.kind === "malformed") return "the TLS handshake is malformed";
  if (protocol.kind === "other" || protocol.serverName === undefined) return undefined;
  return normalizeHost(protocol.serverName) === host ? undefined : "the TLS handshake names another host";
}
