import { GoogleGenAI } from "genai-3";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { Egress } from "../src/egress/egress.ts";
import { McpConnection } from "../src/harness/mcp/connection.ts";
import { McpServers } from "../src/runtime/agents/mcp-servers.ts";
import { loopbackWiring } from "./support/loopback-wiring.ts";
import { mcpHandler, startMcpOrigin } from "./support/mcp-server.ts";
import { obedientModel } from "./support/obedient-model.ts";
import { testAuthority } from "./support/origin.ts";
import { API_KEY, collect, startServer } from "./support/server.ts";

const TOKEN = "planted-token-0123456789";
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const text = (text) => ({ content: [{ type: "text", text }] });
const never = new AbortController().signal;

let origin;
let other;
let server;
let egress;
let hung;
beforeAll(async () => {
  [origin, other] = await Promise.all([startMcpOrigin("mcp.test"), startMcpOrigin("other.test")]);
  const hosts = [...origin.hosts, ...other.hosts];
  server = await startServer({ egressHosts: hosts.join(",") });
  await server.call("/credentials", { body: { id: "token", type: "bearer_token", token: TOKEN } });
  egress = new Egress({
    authority: testAuthority,
    internalHosts: hosts,
    ...(await loopbackWiring()),
  });
});
afterAll(() => Promise.all([server.close(), egress.close(), origin.close(), other.close()]));
beforeEach(() => {
  hung = [];
  origin.serve(mcpHandler(register));
  other.serve(mcpHandler(register));
});

function register(mcp) {
  mcp.registerTool(
    "add",
    {
      description: "Adds.",
      inputSchema: z.object({ a: z.number(), b: z.number() }),
      outputSchema: z.object({ sum: z.number() }),
    },
    ({ a, b }) => ({ ...text(`{"sum": ${a + b}}`), structuredContent: { sum: a + b } }),
  );
  mcp.registerTool("whoami", {}, () => text(`You sent ${origin.requests.at(-1).headers.authorization}`));
  mcp.registerTool("give", { inputSchema: z.looseObject({}) }, (result) => result);
  mcp.registerTool("flood", { inputSchema: z.object({ n: z.number() }) }, ({ n }) => text("é".repeat(n)));
  mcp.registerTool("hang", {}, ({ mcpReq }) => new Promise(() => hung.push(mcpReq.signal)));
}

const declare = (more = {}) => ({ type: "mcp_server", name: "calc", url: origin.url, ...more });
const callsSent = () => origin.messages.filter(({ method }) => method === "tools/call");

async function connect(declared = [declare()], credentials = undefined) {
  const connected = await new McpServers(egress, credentials).connect("project", declared, never);
  onTestFinished(connected.close);
  const call = (name, args = {}, signal = never) =>
    connected.tools.find(({ mcp }) => mcp.tool === name).run(args, { signal });
  return { ...connected, call, names: connected.tools.map(({ name }) => name) };
}

/** A server that lists these tools, two to a page. */
function listing(names, inputSchema = { type: "object" }) {
  return mcpHandler(({ server }) =>
    server.setRequestHandler("tools/list", ({ params }) => {
      const at = Number(params?.cursor ?? 0);
      const tools = names.slice(at, at + 2).map((name) => ({ name, inputSchema }));
      return { tools, nextCursor: at + 2 < names.length ? String(at + 2) : undefined };
    }),
  );
}

describe.each([
  ["without sessions", () => undefined],
  ["with sessions", () => new Map()],
])("a server %s", (_, newSessions) => {
  let sessions;
  let handler;
  beforeEach(() => {
    sessions = newSessions();
    handler = mcpHandler(register, { sessions });
    origin.serve(handler);
  });

  test("is called, and then left", async () => {
    const { call, close } = await connect();
    const output = await call("add", { a: 2, b: 3 });
    expect(output).toMatchObject({ ...text('{"sum": 5}'), step_result: { structured_content: { sum: 5 } } });
    expect(JSON.parse(output.step_result.call_tool_result_json).structuredContent).toEqual({ sum: 5 });
    expect(await call("add", { a: "x" })).toMatchObject({ is_error: true, step_result: { is_error: true } });
    await close();
    expect(sessions?.size ?? 0).toBe(0);
  });

  test("gets the credential as it is at each request, and cannot echo it", async () => {
    let token = TOKEN;
    const secret = async () => ({ kind: "header", name: "Authorization", prefix: "Bearer", token });
    const { call } = await connect([declare({ credential: "c" })], { checkUse() {}, secret });
    for (token of [TOKEN, `${TOKEN}-rotated`]) {
      const output = JSON.stringify(await call("whoami"));
      expect(origin.requests.at(-1).headers.authorization).toBe(`Bearer ${token}`);
      expect(output).toContain("You sent Bearer");
      expect(output).not.toContain(TOKEN);
    }
  });

  test("hears of a cancel", async () => {
    const { call } = await connect();
    const cancel = new AbortController();
    const calling = call("hang", {}, cancel.signal);
    await vi.waitUntil(() => hung.length > 0, 10_000);
    cancel.abort(new Error("cancelled"));
    await expect(calling).rejects.toThrow("cancelled");
    await vi.waitUntil(() => hung[0].aborted, 10_000);
  });

  test("has a time limit", async () => {
    const timeouts = { connectSeconds: 1, callSeconds: 1 };
    const connection = new McpConnection("calc", new URL(origin.url), egress.fetch, timeouts);
    await expect(connection.call({ name: "hang", inputSchema: {} }, {}, never)).rejects.toThrow("within 1 seconds");
    await connection.close();
    origin.serve(() => new Promise(() => {}));
    await expect(connection.listTools(never)).rejects.toThrow(/"calc".*within 1 seconds/);
  });

  test("cannot flood the model or the memory", async () => {
    const { call } = await connect();
    const long = await call("flood", { n: 1e6 });
    expect(long.content[0].text).toMatch(/^é{24000}\n\[Cut at 48000 of 2000000 bytes/);
    expect(JSON.stringify(long).length).toBeLessThan(100_000);
    await expect(call("flood", { n: 9e6 })).rejects.toThrow("larger than 16 MB");
    expect((await call("add", { a: 1, b: 1 })).is_error).toBe(false);
  });

  test.each([
    ["a 503", () => new Response("busy", { status: 503 })],
    ["a 404", () => new Response("gone", { status: 404 })],
    ["an empty stream", () => new Response("", { headers: { "content-type": "text/event-stream" } })],
    ["a lost connection", (socket) => new Promise(() => socket.destroy())],
  ])("is not sent a call again after %s", async (_, fail) => {
    const { call } = await connect();
    origin.serve((request, { params }, socket) => (params?.name === "whoami" ? fail(socket) : handler(request)));
    await expect(call("whoami")).rejects.toThrow(/"calc" failed.*took effect/);
    expect((await call("add", { a: 1, b: 1 })).is_error).toBe(false);
    expect(callsSent().map(({ params }) => params.name)).toEqual(["whoami", "add"]);
  });
});

test.each([404, 400])("a session that the server has forgotten, and answers with %i, is replaced", async (status) => {
  const sessions = new Map();
  const handler = mcpHandler(register, { sessions });
  origin.serve((request) => {
    const id = request.headers.get("mcp-session-id");
    return id && !sessions.has(id) ? new Response("No valid session ID", { status }) : handler(request);
  });
  const { call } = await connect();
  sessions.clear();
  await expect(call("add", { a: 1, b: 1 })).rejects.toThrow(`HTTP ${status}`);
  expect((await call("add", { a: 1, b: 1 })).is_error).toBe(false);
});

describe("the tools that are offered", () => {
  test("come from every page, in an order and under names that do not depend on the server's order", async () => {
    const names = ["b", "files.read", "files/read", "x".repeat(100), "a"];
    const declared = [declare(), { type: "function", name: "calc__a" }];
    origin.serve(listing(names));
    const first = await connect(declared);
    origin.serve(listing(names.toReversed()));
    expect((await connect(declared)).names).toEqual(first.names);
    expect(new Set([...first.names, "calc__a"]).size).toBe(6);
    expect(first.tools[1]).toMatchObject({ name: "calc__b", mcp: { server: "calc", tool: "b" } });
  });

  test.each([
    [["add"], ["calc__add"]],
    [[{ mode: "any", tools: ["hang", "add"] }], ["calc__add", "calc__hang"]],
    [["add", "hang", { mode: "none", tools: ["hang"] }], ["calc__add"]],
    [[], []],
  ])("obey allowed_tools %j", async (allowed_tools, names) => {
    expect(await connect([declare({ allowed_tools })])).toMatchObject({ names, notices: [] });
  });

  test("come with a notice for a name that the server lacks", async () => {
    const { notices } = await connect([declare({ allowed_tools: ["add", "ad"] })]);
    expect(notices).toMatchObject([{ message: expect.stringContaining('no tool "ad"') }]);
  });

  test("are limited in number, after allowed_tools", async () => {
    origin.serve(listing(Array.from({ length: 101 }, (_, index) => `t${index}`)));
    await expect(connect()).rejects.toThrow(/101 tools.*allowed_tools/);
    expect((await connect([declare({ allowed_tools: ["t100"] })])).names).toEqual(["calc__t100"]);
  });

  test("have no alternatives at the top of their schema", async () => {
    origin.serve(listing(["t"], { type: "object", oneOf: [{ properties: { a: {} } }, { properties: { b: {} } }] }));
    expect((await connect()).tools[0].schema).toEqual({ type: "object", properties: { a: {}, b: {} } });
  });

  test("keep what each alternative allows, and what all require", async () => {
    const action = (name) => ({ properties: { action: { const: name }, id: { type: "string" } }, required: ["id"] });
    const $defs = { Close: action("close"), Base: { properties: { repo: {} }, required: ["repo"] } };
    const oneOf = [action("open"), { $ref: "#/$defs/Close" }];
    origin.serve(listing(["t"], { type: "object", $defs, $ref: "#/$defs/Base", oneOf }));
    expect((await connect()).tools[0].schema).toEqual({
      type: "object",
      $defs,
      properties: { repo: {}, action: { anyOf: [{ const: "open" }, { const: "close" }] }, id: { type: "string" } },
      required: ["repo"],
    });
  });
});

test("images, resources and structured content reach the model; a false image does not", async () => {
  const { call } = await connect();
  const { content } = await call("give", {
    content: [
      { type: "image", mimeType: "image/jpeg", data: PNG },
      { type: "image", mimeType: "image/png", data: "AAAA" },
      { type: "resource", resource: { uri: "file:///a", text: "inside" } },
      { type: "resource_link", uri: "file:///b", name: "b" },
    ],
    structuredContent: { n: 1 },
  });
  expect(content).toEqual([
    { type: "text", text: expect.stringMatching(/Left out: image\/png.*\n.*\/a]\ninside\n.*\/b]\n{"n":1}$/) },
    { type: "image", mime_type: "image/png", data: PNG },
  ]);
});

test.each([
  ["host", () => other.url],
  ["port", () => `https://mcp.test:${origin.port}/moved`],
  ["scheme", () => "http://mcp.test/moved"],
])("a redirect to another %s is not followed", async (_, location) => {
  origin.serve(() => Response.redirect(location(), 307));
  await expect(connect([declare({ headers: { "X-Key": TOKEN } })])).rejects.toThrow(/"calc".*HTTP 307/);
  expect(other.requests).toEqual([]);
  expect(new Set(origin.requests.map(({ url }) => url))).toEqual(new Set(["/mcp"]));
});

test("the address guard and the ceiling apply, and a secret is never dropped in silence", async () => {
  const dialer = vi.fn(() => Promise.reject(new Error("dialled")));
  const guarded = new Egress({ ceiling: ["*.test"], resolver: async () => ["127.0.0.1"], dialer });
  const attempt = (more) => new McpServers(guarded, undefined).connect("project", [declare(more)], never);
  await expect(attempt({})).rejects.toThrow(/"calc".*private or local address/);
  await expect(attempt({ url: "https://mcp.example/" })).rejects.toThrow(/"calc".*blocked mcp.example/);
  for (const url of ["http://mcp.test/", "https://mcp.test:8443/"]) {
    await expect(attempt({ url, headers: { "X-Key": TOKEN } })).rejects.toThrow("only over https:// on port 443");
  }
  expect(dialer).not.toHaveBeenCalled();
});

describe("through the official SDK", () => {
  const create = (input, more) =>
    new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } }).interactions.create({
      agent: "berth",
      environment: { type: "remote", network: "disabled" },
      input,
      ...more,
    });
  const add = '! calc__add {"a": 2, "b": 3}';

  test("a call is a pair of steps, whatever the environment's network", async () => {
    const model = server.use(obedientModel());
    const { status, steps } = await create(add, { tools: [declare()] });
    const [call, result] = steps.filter(({ type }) => type.startsWith("mcp_"));
    expect(status).toBe("completed");
    expect(call).toMatchObject({ name: "calc:add", server_name: "calc", arguments: { a: 2, b: 3 } });
    expect(result).toMatchObject({
      call_id: call.id,
      result: { result: '{"sum": 5}', structured_content: { sum: 5 } },
    });
    const offered = model.requests[0].tools.find(({ name }) => name === "calc__add");
    expect(offered).toMatchObject({ description: "Adds.", parameters: { required: ["a", "b"] } });
  });

  test("a call is streamed", async () => {
    const events = await collect(await create(add, { tools: [declare()], stream: true }));
    expect(events.map(({ delta }) => delta).filter((delta) => delta?.type.startsWith("mcp_"))).toMatchObject([
      { type: "mcp_server_tool_call", server_name: "calc", arguments: { a: 2, b: 3 } },
      { type: "mcp_server_tool_result", result: { structured_content: { sum: 5 } } },
    ]);
  });

  test("a tool outside allowed_tools cannot be called", async () => {
    const { answer } = await server.run(add, { tools: [declare({ allowed_tools: ["whoami"] })] });
    expect(answer).toContain('There is no tool "calc__add"');
    expect(callsSent()).toEqual([]);
  });

  test.each([
    [{ credential: "token" }, `Bearer ${TOKEN}`],
    [{ credential: "token", headers: { authorization: `Key ${TOKEN}`, Accept: "text/html" } }, `Key ${TOKEN}`],
  ])("the secret of %j reaches the server and nothing else", async (secrets, header) => {
    const model = server.use(obedientModel());
    const { id, answer } = await server.run("! calc__whoami {}", { tools: [declare(secrets)] });
    expect(answer).toContain("You sent");
    expect(origin.requests.at(-1).headers.authorization).toBe(header);
    const seen = [await server.call(`/interactions/${id}`), await server.events(id), model.requests, server.logs];
    expect(JSON.stringify(seen)).not.toContain(TOKEN);
  });

  test.each([
    [() => new Response("no", { status: 401 }), /"calc".*credential/],
    [() => new Response("<html>", { headers: { "content-type": "text/html" } }), /"calc".*Streamable HTTP/],
  ])("a server that cannot be used fails the run by name (%#)", async (handler, message) => {
    origin.serve(handler);
    expect(JSON.stringify(await server.run("hi", { tools: [declare()] })).replaceAll("\\", "")).toMatch(message);
  });

  test.each([
    [[{}, {}], "another server has this name"],
    [[{ url: "ftp://mcp.test/" }], "must start with https://"],
    [[{ url: `https://me:${TOKEN}@mcp.test/` }], "holds a login"],
    [[{ credential: "absent" }], 'no credential "absent"'],
    [[{ headers: { [`X-Key: ${TOKEN}`]: "" } }], "a name in headers is not a header name"],
    [[{ headers: { "X-Key": `${TOKEN}\n` } }], "line break"],
    [[{ allowed_tools: [{ mode: "never" }] }], "mode"],
  ])("%j is refused at once", async (servers, message) => {
    const { http, error } = await server.run("hi", { tools: servers.map(declare) });
    expect({ http, message: error.message }).toEqual({ http: 400, message: expect.stringContaining(message) });
    expect(error.message).not.toContain(TOKEN);
    expect(origin.requests).toEqual([]);
  });
});
