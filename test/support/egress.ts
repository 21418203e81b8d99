import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import { onTestFinished } from "vitest";
import { createAuthority } from "../../src/egress/authority.ts";
import { Egress } from "../../src/egress/egress.ts";
import { BerthError } from "../../src/protocol/errors.ts";
import { startOrigin, testAuthority } from "./origin.ts";

/** What names resolve to unless a test says otherwise. Nothing is ever sent to it: the dialer knows only loopback. */
export const PUBLIC_ADDRESS = "93.184.216.34";
export const NAMES = ["api.test", "other.test", "a.wild.test", "github.com", "api.github.com"];

const proxyAuthority = createAuthority();

export async function listen(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return server.address().port;
}

/** An egress session with no sandbox. Port 80 of any address is one loopback origin, and other ports a TLS one. */
export async function startEgress({
  allowlist,
  handler,
  secrets = {},
  placeholders = [],
  ports = {},
  ...options
} = {}) {
  handler ??= (request, response) => request.resume().on("end", () => response.end("hello"));
  const [origin, plainOrigin] = [await startOrigin(NAMES, handler), await startOrigin(NAMES, handler, { tls: false })];
  const [lookups, dials, decisions] = [[], [], []];
  const egress = new Egress({
    authority: () => proxyAuthority,
    extraCertificates: (await testAuthority()).certificate,
    ...options,
    async resolver(host) {
      lookups.push(host);
      return options.resolver?.(host) ?? [PUBLIC_ADDRESS];
    },
    async dialer(address, port) {
      dials.push(`${address}:${port}`);
      const socket = connect(ports[port] ?? (port === 80 ? plainOrigin : origin).port, "127.0.0.1");
      await once(socket, "connect");
      return socket;
    },
  });
  const session = egress.open({
    network: allowlist && { allowlist },
    placeholders,
    readSecret: async (id) => secrets[id] ?? Promise.reject(new BerthError("not_found", `No credential ${id}.`)),
    onDecision: (decision) => decisions.push(decision),
  });
  const listeners = {};
  for (const name of ["proxy", "http", "https"]) {
    listeners[name] = await listen(
      createServer({ allowHalfOpen: true }, (socket) => session.accept(asStream(socket), name)),
    );
  }
  const folder = mkdtempSync(join(tmpdir(), "berth-egress-"));
  const ca = (await proxyAuthority).certificate + (await testAuthority()).certificate;
  writeFileSync(join(folder, "ca.pem"), ca);
  onTestFinished(async () => {
    await Promise.all([egress.close(), origin.close(), plainOrigin.close()]);
    rmSync(folder, { recursive: true });
  });

  const run = (route, args, input = "") =>
    new Promise((resolve) => {
      const common = ["-q", "-sS", "--cacert", join(folder, "ca.pem"), "-w", " [%{http_code}]"];
      const settings = { env: { PATH: process.env.PATH }, maxBuffer: 1 << 26 };
      const child = execFile("curl", [...common, ...route, ...args], settings, (_, out, err) => resolve(out + err));
      child.stdin.on("error", () => {}).end(input);
    });
  const byProxy = ["-x", `http://127.0.0.1:${listeners.proxy}`];
  const direct = ["--connect-to", `:443:127.0.0.1:${listeners.https}`, "--connect-to", `::127.0.0.1:${listeners.http}`];
  return {
    ...{ egress, session, origin, plainOrigin, lookups, dials, decisions, listeners, ca },
    /** These give the body, then ` [status]`, then any error. */
    curl: (...args) => run(byProxy, args),
    curlDirect: (...args) => run(direct, args),
    upload: (input, ...args) => run(byProxy, args, input),
    async tunnel(hostAndPort) {
      const socket = connect(listeners.proxy, "127.0.0.1");
      socket.write(`CONNECT ${hostAndPort} HTTP/1.1\r\nHost: ${hostAndPort}\r\n\r\n`);
      await once(socket, "readable");
      return { socket, answer: String(socket.read("HTTP/1.1 200 Connection established\r\n\r\n".length)) };
    },
    async tlsTo(servername) {
      const socket = connectTls({ host: "127.0.0.1", port: listeners.https, servername, ca });
      await once(socket, "secureConnect");
      return socket;
    },
  };
}

/** A sandbox's connection is a plain stream, which Node's TLS and HTTP servers treat differently from a socket. */
function asStream(socket) {
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk, _encoding, done) => socket.write(chunk, done),
    final: (done) => socket.end(done),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  socket.on("data", (chunk) => stream.push(chunk) || socket.pause());
  socket.on("end", () => stream.push(null)).on("error", (error) => stream.destroy(error));
  return stream;
}
