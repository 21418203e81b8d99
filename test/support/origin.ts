import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { createAuthority, issueCertificate, type KeyedCertificate } from "../../src/egress/authority.ts";

let authority: Promise<KeyedCertificate> | undefined;

/** Signs every origin of this process. Trust its `certificate`. */
export function testAuthority() {
  authority ??= createAuthority();
  return authority;
}

export type Origin = Awaited<ReturnType<typeof startOrigin>>;

/** A loopback server that answers to `names`, over TLS unless `tls` is false. The handler reads the body. */
export async function startOrigin(names: string[], handler: http.RequestListener, { tls = true } = {}) {
  const leaf = tls ? await issueCertificate(await testAuthority(), names) : undefined;
  const server: http.Server = leaf
    ? https.createServer({ cert: leaf.certificate, key: leaf.key })
    : http.createServer();
  const requests: { method: string; url: string; headers: http.IncomingHttpHeaders }[] = [];
  server.on("request", (request, response) => {
    requests.push({ method: request.method ?? "", url: request.url ?? "", headers: request.headers });
    handler(request, response);
  });
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    port,
    requests,
    /** Entries for `internalHosts` or BERTH_EGRESS_HOSTS. */
    hosts: names.map((name) => `${name}=127.0.0.1:${port}`),
    server,
    async close() {
      for (const socket of sockets) socket.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
