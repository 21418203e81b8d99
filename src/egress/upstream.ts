import { Agent, type ClientRequestArgs, type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { type Duplex, Readable } from "node:stream";
import type { Connector } from "./connector.ts";
import { BlockedError, unreachable } from "./errors.ts";
import { type Header, headerValue, pairsOf, RESERVED_HEADERS, without } from "./headers.ts";
import { hostHeaderOf, type Target } from "./target.ts";

export interface OutgoingRequest {
  target: Target;
  method: string;
  /** The path includes the query. */
  path: string;
  headers: Header[];
  /** A stream is sent in chunks unless `headers` has its length. */
  body?: Buffer | Readable;
  websocket?: boolean;
  signal?: AbortSignal;
}

export interface IncomingResponse {
  status: number;
  statusText: string;
  headers: Header[];
  /** After a WebSocket upgrade, this carries the server's frames. */
  body: Readable;
  /** After a WebSocket upgrade, the client's frames are written here. */
  socket?: Duplex;
}

export const MAX_HEADER_BYTES = 64 * 1024;
const IDLE_TIMEOUT_MS = 30_000;
export const MAX_CONNECTIONS = 1024;
const MAX_IDLE_CONNECTIONS = 64;

/** Pools one session's outgoing connections. They are never shared with another session. */
export class Upstream {
  private readonly sockets = new Set<Socket>();
  private readonly agents = { tls: this.agentFor(true), plain: this.agentFor(false) };
  private connecting = 0;
  private closed = false;

  constructor(private readonly connector: Connector) {}

  async connect(target: Target, purpose: "tunnel" | "requests"): Promise<Socket> {
    if (this.closed) throw unreachable(target.host, "the network was closed");
    // Pending dials count too, because a client can disconnect and reconnect while they are under way.
    if (this.sockets.size + this.connecting >= MAX_CONNECTIONS) {
      throw new BlockedError(target.host, `${MAX_CONNECTIONS} connections are open`, "Close some and try again.");
    }
    this.connecting++;
    const socket = await this.connector.connect(target, purpose).finally(() => this.connecting--);
    if (this.closed) {
      socket.destroy();
      throw unreachable(target.host, "the network was closed");
    }
    this.sockets.add(socket);
    return socket.once("close", () => this.sockets.delete(socket));
  }

  /** `onConnected` is called once the address has passed the guard. */
  send(outgoing: OutgoingRequest, onConnected: () => void): Promise<IncomingResponse> {
    const { target, method, body, signal } = outgoing;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const proxy = target.tls ? undefined : this.connector.proxyFor(target);
      const sent = request({
        agent: target.tls ? this.agents.tls : this.agents.plain,
        host: target.host,
        port: target.port,
        method,
        path: proxy ? `http://${hostHeaderOf(target)}${outgoing.path}` : outgoing.path,
        headers: [...headersFor(outgoing), ...(proxy?.headers ?? [])].flat(),
        maxHeaderSize: MAX_HEADER_BYTES,
      });
      let responded = false;
      const onResponse = (response: IncomingMessage, socket?: Duplex) => {
        responded = true;
        const { statusCode: status = 502, statusMessage: statusText = "", rawHeaders } = response;
        resolve({ status, statusText, headers: pairsOf(rawHeaders), body: socket ?? response, socket });
      };
      // A request that still waits for its connection would not report the failure until it had one.
      const fail = (error: Error) => {
        reject(signal?.aborted ? signal.reason : unreachable(target.host, error));
        sent.destroy();
      };
      const abort = () => fail(new Error("aborted"));
      signal?.addEventListener("abort", abort);
      sent.once("close", () => {
        signal?.removeEventListener("abort", abort);
        if (!responded) fail(new Error("it closed the connection without an answer"));
      });
      sent.once("socket", onConnected).once("response", (response) => onResponse(response.on("error", () => {})));
      if (outgoing.websocket) {
        sent.once("upgrade", (response, socket, head) => {
          socket.unshift(head);
          onResponse(response, socket);
        });
      }
      sent.on("error", (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as it is used again.
        const stale = sent.reusedSocket && error.code === "ECONNRESET" && !responded && !sent.destroyed;
        if (!stale || body || !/^(GET|HEAD)$/.test(method)) return fail(error);
        responded = true;
        resolve(this.send(outgoing, onConnected));
      });
      if (body instanceof Readable) body.on("error", fail).pipe(sent);
      else sent.end(body);
    });
  }

  close(): void {
    this.closed = true;
    for (const socket of this.sockets) socket.destroy();
  }

  private agentFor(tls: boolean): Agent {
    const agent = new Agent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS });
    const keepSocketAlive = agent.keepSocketAlive.bind(agent);
    return Object.assign(agent, {
      createConnection: ({ host, port }: ClientRequestArgs, done: (error: Error | null, socket?: Duplex) => void) => {
        const target = { host: String(host), port: Number(port), tls };
        this.connect(target, "requests").then((socket) => done(null, socket), done);
      },
      keepSocketAlive: (socket: Duplex) =>
        Object.values(agent.freeSockets).flat().length < MAX_IDLE_CONNECTIONS && keepSocketAlive(socket),
    });
  }
}

/** The proxy always sets the host and the framing itself, to prevent request smuggling. */
function headersFor({ target, method, headers, body, websocket }: OutgoingRequest): Header[] {
  const all: Header[] = [["Host", hostHeaderOf(target)], ...without(headers, RESERVED_HEADERS)];
  if (websocket) return [...all, ["Connection", "Upgrade"], ["Upgrade", "websocket"]];
  if (!body && /^(GET|HEAD|OPTIONS|DELETE)$/.test(method)) return all;
  const length = body instanceof Readable ? headerValue(headers, "content-length") : String(body?.length ?? 0);
  return [...all, length === undefined ? ["Transfer-Encoding", "chunked"] : ["Content-Length", length]];
}
