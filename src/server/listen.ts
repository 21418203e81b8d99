import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import { BerthError, messageOf } from "../protocol/errors.ts";

/** How long answers that are under way get to reach their clients at shutdown. */
const CLOSE_GRACE_MS = 2000;

export interface Listener {
  url: string;
  close(): Promise<void>;
}

export async function listen(app: Hono, host: string, port: number): Promise<Listener> {
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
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
