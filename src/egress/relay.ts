import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex, Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { BerthError } from "../protocol/errors.ts";
import type { EgressFilter } from "./egress-filter.ts";
import { BlockedError } from "./errors.ts";
import { CONNECTION_HEADERS, type Header, pairsOf, without } from "./headers.ts";
import { defaultPort, parseHostPort, type Target } from "./target.ts";
import type { IncomingResponse, OutgoingRequest } from "./upstream.ts";

const CLOSE: Header = ["Connection", "close"];
const LINGER_MS = 5000;

export interface ConnectionState {
  closed: AbortSignal;
  clearHandshakeTimeout(): void;
  /** This is set when CONNECT or SNI has named the host. Every request must then be for that host. */
  target?: Target;
  /** This error is already recorded, and is the response to every request. */
  failure?: unknown;
}

export async function relayRequest(
  filter: EgressFilter,
  state: ConnectionState,
  request: IncomingMessage,
  response: ServerResponse,
) {
  const hasBody = request.headers["transfer-encoding"] !== undefined || Number(request.headers["content-length"]) > 0;
  let incoming: IncomingResponse | undefined;
  try {
    incoming = await filter.send({ ...outgoingOf(filter, state, request), body: hasBody ? request : undefined });
    response.sendDate = false;
    response.writeHead(incoming.status, incoming.statusText, without(incoming.headers, CONNECTION_HEADERS).flat());
    // An event stream may stay silent for long after its headers.
    if (incoming.body.readableLength === 0) response.flushHeaders();
    incoming.body.pipe(response);
    await finished(incoming.body, { writable: false, signal: state.closed });
  } catch (error) {
    incoming?.body.destroy();
    // The connection is reset, so that a body with no stated length does not look complete.
    if (response.headersSent) return void response.destroy(error as Error);
    const { status, headers, text } = errorResponse(error);
    response.writeHead(status, STATUS_CODES[status], headers.flat()).end(text);
  } finally {
    request.unpipe().resume();
  }
}

export async function relayWebSocket(
  filter: EgressFilter,
  state: ConnectionState,
  request: IncomingMessage,
  client: Duplex,
) {
  let incoming: IncomingResponse;
  try {
    incoming = await filter.send({ ...outgoingOf(filter, state, request), websocket: true });
  } catch (error) {
    return endWithError(client, error);
  }
  const { status, statusText, body, socket } = incoming;
  const switching: Header[] = [
    ["Connection", "Upgrade"],
    ["Upgrade", "websocket"],
  ];
  const headers = [...without(incoming.headers, CONNECTION_HEADERS), ...(socket ? switching : [CLOSE])];
  client.write(headOf(status, statusText, headers));
  if (socket) client.pipe(socket);
  else client.resume();
  pipeToClient(body, socket ?? body, client);
}

/** Ties the two ends together, so that neither outlives the other and no last bytes are lost. */
export function pipeToClient(source: Readable, upstream: Readable, client: Duplex): void {
  source.pipe(client);
  source.on("error", (error) => client.destroy(error));
  source.once("close", () => (source.readableEnded ? client.unpipe().resume() : client.destroy()));
  client.once("close", () => {
    // Data that a client sent before a clean close may still be in transit.
    if (client.readableEnded && !upstream.destroyed) setTimeout(() => upstream.destroy(), LINGER_MS).unref();
    else upstream.destroy();
  });
  if (client.destroyed) upstream.destroy();
}

export function endWithError(client: Duplex, error: unknown): void {
  const { status, headers, text } = errorResponse(error);
  // Clients show only the status line of a failed CONNECT.
  const head = headOf(status, text.replace(/[^ -~]+/g, " ").trim(), [...headers, CLOSE]);
  client.resume().end(Buffer.concat([head, Buffer.from(text)]));
}

function outgoingOf(filter: EgressFilter, state: ConnectionState, request: IncomingMessage): OutgoingRequest {
  if (state.failure) throw state.failure;
  const { method = "GET", url = "", headers, rawHeaders } = request;
  const [, scheme, authority = headers.host, rest = url] = /^(https?):\/\/([^/?#]*)(.*)$/i.exec(url) ?? [];
  const path = scheme && !rest.startsWith("/") ? `/${rest}` : rest;
  const named = authority === undefined ? state.target : parseHostPort(authority);
  if (!named || !path.startsWith("/"))
    throw new BerthError("invalid_request", "The request names no valid host and path.");
  const tls = scheme?.toLowerCase() === "https";
  const target = state.target ?? { host: named.host, port: named.port ?? defaultPort(tls), tls };
  if (named.host !== target.host || (headers.host && parseHostPort(headers.host)?.host !== target.host)) {
    const fix = "Connect to the host that Host names.";
    const blocked = new BlockedError(target.host, "the request names another host", fix);
    filter.record({ host: target.host, port: target.port, method }, blocked);
    throw blocked;
  }
  return { target, method, path, headers: pairsOf(rawHeaders), signal: state.closed };
}

function errorResponse(error: unknown): { status: number; headers: Header[]; text: string } {
  const known = error instanceof BerthError ? error : undefined;
  const status = known && known.code !== "failed_precondition" ? known.status : 502;
  const text = `${known?.message ?? "Berth's proxy could not pass on this request."}\n`;
  const headers: Header[] = [
    ["Content-Type", "text/plain; charset=utf-8"],
    ["Content-Length", String(Buffer.byteLength(text))],
  ];
  return { status, headers, text };
}

function headOf(status: number, statusText: string, headers: Header[]): Buffer {
  const lines = [`HTTP/1.1 ${status} ${statusText}`, ...headers.map(([name, value]) => `${name}: ${value}`)];
  return Buffer.from(`${lines.join("\r\n")}\r\n\r\n`, "latin1");
}
