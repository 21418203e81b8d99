import { randomUUID } from "node:crypto";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, McpServer, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { startOrigin } from "./origin.ts";

/** The official server library, with the tools that `register` gives it. `sessions` is the protocol of 2025. */
export function mcpHandler(register, { sessions = undefined } = {}) {
  const create = () => {
    const server = new McpServer({ name: "test", version: "1" }, { capabilities: { tools: {} } });
    register(server);
    return server;
  };
  if (!sessions) return createMcpHandler(create, { legacy: "reject" }).fetch;
  return async (request) => {
    const id = request.headers.get("mcp-session-id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response("No such session", { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await create().connect(transport);
    return transport.handleRequest(request);
  };
}

/** A TLS origin on loopback whose handler `serve` swaps. `messages` holds the JSON-RPC that it has had since. */
export async function startMcpOrigin(host: string) {
  let handler;
  const messages = [];
  const listener = async (request, { incoming }) => {
    const message = request.method === "POST" ? await request.clone().json() : {};
    messages.push(message);
    return handler(request, message, incoming.socket);
  };
  const origin = await startOrigin([host], getRequestListener(listener, { overrideGlobalObjects: false }));
  return {
    ...origin,
    url: `https://${host}/mcp`,
    messages,
    serve(next) {
      handler = next;
      messages.length = 0;
      origin.requests.length = 0;
    },
  };
}
