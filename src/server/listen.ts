import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import { BerthError, messageOf } from "../protocol/errors.ts";

/** At shutdown, responses in progress get this long to reach their clients. */
const CLOSE_GRACE_MS = 2000;
export const HEADERS_TIMEOUT_MS = 60_000;
/** A client is disconnected if it sends none of its request, or reads none of its response, for this long. */
export const STALL_MS = 5 * 60_000;
/** This exceeds the idle minute of proxies, because a request sent just as the server disconnects is lost. */
export const IDLE_MS = 75_000;

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export async function listen(app: Hono, host: string, port: number, stallMs = STALL_MS): Promise<Listener> {
  // A large upload may take hours, so its body is limited by silence and not by its whole time.
  const limits = { requestTimeout: 0, headersTimeout: HEADERS_TIMEOUT_MS, keepAliveTimeout: IDLE_MS };
  const server = createServer(limits, getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  server.on("request", (request, response) =>
    response.setTimeout(stallMs, () => {
      if (!request.complete || response.writableNeedDrain) response.destroy();
    }),
  );
  try {
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    const message = `Cannot listen on ${host} port ${port}: ${messageOf(cause)}. Choose another with --port or --host.`;
    throw new BerthError("failed_precondition", message, { cause });
  }
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async close() {
      const timer = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
      await once(server.close(), "close");
      clearTimeout(timer);
    },
  };
}
