import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { obedientModel } from "./support/obedient-model.ts";
import { startOrigin } from "./support/origin.ts";
import { startServer } from "./support/server.ts";

let server;
let site;
let bystander;

beforeAll(async () => {
  site = await startOrigin(["a.test", "b.test"], (request, response) => {
    response.setHeader("content-type", "text/html");
    response.end(`<h1>Welcome</h1><p>This is ${request.headers.host}.</p>`);
  });
  bystander = await startOrigin([], (_, response) => response.end("reached"), { tls: false });
  server = await startServer({ egressHosts: site.hosts.join(",") });
});
afterAll(() => Promise.all([server.close(), site.close(), bystander.close()]));

const BOTH = "$ for h in a b; do curl -s -o /dev/null -w '%{http_code} ' https://$h.test/; done";
const only = (domain) => ({ allowlist: [{ domain }] });

test("with no network given, the sandbox reaches neither Berth nor another loopback server", async () => {
  const attempts = [new URL(server.url).port, bystander.port].flatMap((port) =>
    ["127.0.0.1", "localhost", "[::1]", "0.0.0.0", "2130706433"].flatMap((host) =>
      ["--noproxy '*'", "--noproxy ''", "--noproxy '' --proxytunnel"].map(
        (how) => `curl -s -m 5 -o /dev/null -w '%{http_code} ' ${how} 'http://${host}:${port}/healthz'`,
      ),
    ),
  );
  const run = await server.run(`$ ${attempts.join("; ")}; true\n! url_context {"urls": ["${server.url}/healthz"]}`);
  const codes = run.steps
    .find(({ type }) => type === "code_execution_result")
    .result.trim()
    .split(" ");
  expect(codes).toHaveLength(attempts.length);
  expect(new Set(codes)).toEqual(new Set(["000", "403"]));
  expect(run.steps.find(({ type }) => type === "url_context_result").result[0].status).toBe("unsafe");
  expect(bystander.requests).toEqual([]);
  expect((await server.run(BOTH)).answer).toBe("200 200");
});

test("rules are replaced on reuse, and stay replaced; every decision is an event", async () => {
  const first = await server.run(BOTH, { environment: { network: only("a.test") } });
  const { environment_id } = first;
  expect(first.answer).toBe("200 403");
  expect((await server.events(first.id)).filter(({ type }) => type === "egress")).toMatchObject([
    { host: "a.test", port: 443, allowed: true },
    { host: "b.test", allowed: false },
  ]);
  expect((await server.run(BOTH, { environment: { environment_id, network: only("b.test") } })).answer).toBe("403 200");
  expect((await server.run(BOTH, { environment: environment_id })).answer).toBe("403 200");
});

test("a call's rules replace a saved agent's, and its variables go on top", async () => {
  const base_environment = { network: only("a.test"), env: [{ A: "saved" }, { B: { value: "saved" } }] };
  await server.call("/agents", { body: { id: "narrow", base_agent: "berth", base_environment } });
  expect((await server.run(BOTH, { agent: "narrow" })).answer).toBe("200 403");
  const environment = { network: only("b.test"), env: { B: "call" } };
  expect((await server.run(`${BOTH}; echo $A $B`, { agent: "narrow", environment })).answer).toBe("403 200 saved call");
});

test.each(["disabled", { allowlist: "disabled" }, { allowlist: [] }])(
  "%j is no network and no web tools",
  async (network) => {
    const model = server.use(obedientModel());
    const run = await server.run(BOTH, { environment: { network } });
    expect(run.answer).toBe("403 403");
    expect(model.requests[0].tools.map(({ name }) => name).join()).not.toMatch(/url_context|google_search/);
    expect(JSON.stringify(await server.events(run.id))).toContain(
      "google_search is not offered: the environment has no",
    );
  },
);

test("a rule that cannot be enforced is a 400", async () => {
  const refused = await server.run("hi", { environment: { network: only("code.example/team/*") } });
  expect(refused).toMatchObject({ http: 400, error: { message: expect.stringContaining("not a host pattern") } });
});

test("an empty network is refused, and so opens nothing", async () => {
  const { environment_id } = await server.run("hi", { environment: { network: "disabled" } });
  expect((await server.run(BOTH, { environment: { environment_id, network: {} } })).error.message).toContain(
    "allowlist",
  );
});

test("url_context obeys the rules, and shows as Google's steps", async () => {
  const urls = ["https://a.test/", "https://b.test/"];
  const run = await server.run(`! url_context ${JSON.stringify({ urls })}`, {
    environment: { network: only("a.test") },
  });
  expect(run.steps.slice(1, 3)).toMatchObject([
    { type: "url_context_call", arguments: { urls } },
    { type: "url_context_result", result: [{ status: "success" }, { status: "unsafe" }] },
  ]);
  expect(run.answer).toContain("This is a.test.");
});

test("the operator's ceiling holds whatever a request allows, and a configured engine is offered", async () => {
  const results = [{ url: "https://a.test/", title: "A", content: "About A" }];
  const engine = await startOrigin([], (_, response) => response.end(JSON.stringify({ results })), { tls: false });
  const capped = await startServer({
    egressHosts: site.hosts.join(","),
    egressCeiling: "a.test",
    searxngUrl: `http://127.0.0.1:${engine.port}`,
  });
  onTestFinished(() => Promise.all([capped.close(), engine.close()]));
  expect((await capped.run(BOTH, { environment: { network: only("*") } })).answer).toBe("200 403");
  const search = await capped.run('! google_search {"queries": ["a"]}');
  expect(search.steps.map(({ type }) => type)).toContain("google_search_result");
  expect(search.answer).toContain("About A");
});
