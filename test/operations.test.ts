import { Validator } from "@seriousme/openapi-schema-validator";
import { Ajv2020 } from "ajv/dist/2020.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { scriptedModel } from "../src/models/scripted.ts";
import { berth, modelVariables, serve } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { startOrigin } from "./support/origin.ts";
import { startCollector } from "./support/otlp-collector.ts";
import { API_KEY, inline, startServer } from "./support/server.ts";

const USAGE = { input: 100, cached: 30, output: 7, thought: 2 };
const DENY_WRITES = inline(
  ".agents/hooks.json",
  JSON.stringify({
    guard: { pre_tool_execution: [{ matcher: "write_file", hooks: [{ type: "command", command: "exit 1" }] }] },
  }),
);

async function inProcess(flags?) {
  const server = await startServer(flags);
  onTestFinished(() => server.close());
  return server;
}

/** The real command, with a scripted model that fails when it is told to. */
async function asProcess(env = {}) {
  const data = dataFolder();
  const model = await mockCompatibleServer((request) => {
    if (JSON.stringify(request.messages).includes("Fail now")) throw new Error("planted-failure");
    return { ...obeyChat(request), usage: USAGE };
  });
  const server = await serve({ env: { BERTH_DATA_DIR: data.path, ...modelVariables(model), ...env } });
  onTestFinished(async () => {
    await Promise.all([server.stop(), model.close()]);
    await data.remove();
  });
  return server;
}

test("each request is one line of JSON, with no key, path, query or body", async () => {
  const server = await asProcess();
  const answers = [
    await server.send("/interactions", { body: { agent: "berth", input: "$ sleep 0.3 # planted", stream: true } }),
    await server.send("/agents/planted?key=planted"),
    await server.send("/planted"),
    await fetch(`${server.url}/v1/agents`, { headers: { authorization: "Bearer planted" } }),
  ];
  await Promise.all(answers.map((answer) => answer.text()));
  const { stderr } = await server.stop();
  const lines = stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const logged = answers.map(({ headers }) => lines.filter((line) => line.request_id === headers.get("x-request-id")));
  expect(logged).toMatchObject([
    [{ msg: "request", method: "POST", route: "/{v}/interactions", status: 200, project: "default" }],
    [{ method: "GET", route: "/{v}/agents/{id}", status: 404, project: "default" }],
    [{ route: "unmatched", status: 404 }],
    [{ route: "/{v}/agents", status: 401 }],
  ]);
  expect(logged[0][0].ms).toBeGreaterThan(300);
  expect(logged.flat().filter(({ aborted }) => aborted)).toEqual([]);
  expect(stderr).not.toMatch(new RegExp(`planted|${API_KEY}`));
});

describe("metrics", () => {
  const scrape = (server, key = API_KEY) =>
    fetch(`${server.url}/metrics`, { headers: { authorization: `Bearer ${key}` } });
  async function samplesOf(server) {
    const lines = (await (await scrape(server)).text()).matchAll(/^([^#].*) (\S+)$/gm);
    return Object.fromEntries([...lines].map(([, series, value]) => [series, Number(value)]));
  }

  test("need a key of the default project", async () => {
    const server = await inProcess();
    const statusWith = async (project) =>
      (await scrape(server, (await server.runtime.keys.create(project, "")).key)).status;
    expect([await statusWith("default"), await statusWith("other")]).toEqual([200, 403]);
    expect((await fetch(`${server.url}/metrics`)).status).toBe(401);
  });

  test("count what a run did, under labels that neither client nor model chooses", async () => {
    const origin = await startOrigin(["allowed.test", "denied.test"], (_, response) => response.end(), { tls: false });
    onTestFinished(() => origin.close());
    const server = await inProcess({ egressHosts: origin.hosts.join() });
    const calls = [
      { name: "code_execution", arguments: { code: "curl -s http://allowed.test http://denied.test; true" } },
      { name: "write_file", arguments: { path: "/planted", content: "" } },
      { name: "planted", arguments: {} },
    ];
    server.use(
      scriptedModel([
        { calls, usage: USAGE },
        { text: "Done.", usage: USAGE },
      ]),
    );
    const environment = { sources: [DENY_WRITES], network: { allowlist: [{ domain: "allowed.test" }] } };
    await server.run("Go.", { environment });
    await server.run("The script has no more turns.");
    await server.call("/planted");

    const samples = await samplesOf(server);
    expect(samples).toMatchObject({
      'berth_http_requests_total{method="POST",route="/{v}/interactions",status="200"}': 2,
      'berth_http_requests_total{method="GET",route="unmatched",status="404"}': 1,
      'berth_runs_total{status="completed"}': 1,
      'berth_runs_total{status="failed"}': 1,
      'berth_tokens_total{model="scripted",kind="input"}': 140,
      'berth_tokens_total{model="scripted",kind="cached"}': 60,
      'berth_tokens_total{model="scripted",kind="output"}': 14,
      'berth_tokens_total{model="scripted",kind="thought"}': 4,
      'berth_model_call_duration_seconds_count{model="scripted",outcome="ok"}': 2,
      'berth_model_call_duration_seconds_count{model="scripted",outcome="error"}': 1,
      'berth_tool_call_duration_seconds_count{tool="code_execution",outcome="ok"}': 1,
      'berth_tool_call_duration_seconds_count{tool="unknown",outcome="error"}': 1,
      'berth_egress_decisions_total{decision="allowed"}': 1,
      'berth_egress_decisions_total{decision="denied"}': 1,
      berth_hook_denials_total: 1,
      berth_sandboxes_alive: 2,
    });
    expect(samples.process_resident_memory_bytes).toBeGreaterThan(1e7);
    expect(Object.keys(samples).join()).not.toContain("planted");
  });

  test("show the runs that are active and queued", async () => {
    const server = await inProcess({ maxRuns: 1 });
    const runs = [];
    for (let count = 0; count < 3; count++) runs.push(await server.run("$ sleep 600", { background: true }));
    expect(await samplesOf(server)).toMatchObject({ berth_runs_active: 1, berth_runs_queued: 2 });
    for (const { id } of runs) await server.call(`/interactions/${id}/cancel`, { body: {} });
    expect(await samplesOf(server)).toMatchObject({
      berth_runs_active: 0,
      berth_runs_queued: 0,
      'berth_runs_total{status="cancelled"}': 3,
    });
  });
});

describe("traces", () => {
  const [TRACE, CALLER] = ["4bf9".repeat(8), "00f0".repeat(4)];
  const runWith = async (server, traceparent, input) => {
    const headers = { "x-goog-api-key": API_KEY, traceparent };
    const body = JSON.stringify({ agent: "berth", input });
    return (await fetch(`${server.url}/v1beta/interactions`, { method: "POST", headers, body })).json();
  };
  async function collector() {
    const started = await startCollector();
    onTestFinished(() => started.close());
    return started;
  }

  test("join the caller's, hold no content, and are sent at shutdown", async () => {
    const { url, requests, bodies, spans } = await collector();
    const server = await asProcess({
      OTEL_EXPORTER_OTLP_ENDPOINT: url,
      OTEL_EXPORTER_OTLP_HEADERS: "x-tenant=ours",
      OTEL_BSP_SCHEDULE_DELAY: "600000",
    });
    const joined = await runWith(server, `00-${TRACE}-${CALLER}-01`, "$ echo planted\n! planted {}");
    await runWith(server, `00-${"1".repeat(32)}-${CALLER}-00`, "The caller does not sample this one.");
    await runWith(server, "malformed", "Fail now.");
    expect(bodies).toEqual([]);
    expect((await server.stop()).code).toBe(0);

    expect(requests).toMatchObject([{ url: "/v1/traces", headers: { "x-tenant": "ours" } }]);
    expect(Buffer.concat(bodies).includes("planted")).toBe(false);
    const steps = spans().filter(({ trace }) => trace === TRACE);
    const root = steps.pop();
    expect(root).toMatchObject({
      service: "berth",
      name: "invoke_agent berth",
      parent: CALLER,
      isError: false,
      attributes: { "gen_ai.operation.name": "invoke_agent", "berth.interaction.id": joined.id },
    });
    expect(steps.map(({ name, isError, parent }) => [name, isError, parent])).toEqual([
      ["chat mock", false, root.id],
      ["execute_tool code_execution", false, root.id],
      ["execute_tool unknown", true, root.id],
      ["chat mock", false, root.id],
    ]);
    expect(steps[0].attributes).toEqual({
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "compatible",
      "gen_ai.request.model": "mock",
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.cache_read.input_tokens": 30,
      "gen_ai.usage.output_tokens": 9,
      "gen_ai.usage.reasoning.output_tokens": 2,
    });
    const times = [root.start, ...steps.flatMap(({ start, end }) => [start, end]), root.end];
    expect(times).toEqual(times.toSorted((a, b) => Number(a - b)));
    expect(Number(root.start) / 1e9).toBeCloseTo(Date.parse(joined.created) / 1000, -1);
    expect(spans().filter(({ trace }) => trace !== TRACE)).toMatchObject([
      { name: "chat mock", isError: true },
      { name: "invoke_agent berth", isError: true, parent: undefined },
    ]);
  });

  test("a collector that refuses them costs only a warning", async () => {
    const origin = await startOrigin([], (_, response) => response.writeHead(400).end(), { tls: false });
    onTestFinished(() => origin.close());
    const server = await asProcess({ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `http://127.0.0.1:${origin.port}/mine` });
    expect((await server.run("Hello.")).status).toBe("completed");
    expect(await server.stop()).toMatchObject({ code: 0, stderr: expect.stringContaining("could not be exported") });
    expect(origin.requests[0].url).toBe("/mine");
  });

  test("can be turned off, and a setting that would lose them stops the server", async () => {
    const { url, bodies } = await collector();
    const server = await asProcess({ OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_SDK_DISABLED: "true" });
    await server.run("Hello.");
    await server.stop();
    expect(bodies).toEqual([]);

    const data = dataFolder();
    onTestFinished(data.remove);
    const env = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc", BERTH_DATA_DIR: data.path };
    expect((await berth(["serve", "--port", "0"], { env })).stderr).toContain("Unset OTEL_EXPORTER_OTLP_PROTOCOL");
  });
});

describe("the OpenAPI document", () => {
  const documentOf = async (server) => (await fetch(`${server.url}/berth/v1/openapi.json`)).json();

  test("is valid, and names each operation once", async () => {
    const document = await documentOf(await inProcess());
    expect(await new Validator().validate(document)).toEqual({ valid: true });
    const ids = Object.values(document.paths).flatMap((path) => Object.values(path).map((each) => each.operationId));
    expect(new Set(ids).size).toBe(ids.length);
  });

  test("fits real requests and their answers", async () => {
    const origin = await startOrigin(["hook.test"], (_, response) => response.end());
    onTestFinished(() => origin.close());
    const server = await inProcess({ egressHosts: origin.hosts.join() });
    const { paths, components } = await documentOf(server);
    const ajv = new Ajv2020({ strict: false, validateFormats: false });
    const check = (what, { content }, value) =>
      expect
        .soft(ajv.validate({ ...content["application/json"].schema, components }, value) || ajv.errors, what)
        .toBe(true);
    /** Fills the path's parameters with `ids`. */
    async function call(route, { ids = [], body, query = "" } = {}) {
      const [method, path] = route.split(" ");
      const { requestBody, responses } = paths[path][method.toLowerCase()];
      const rest = [...ids];
      const response = await fetch(server.url + path.replace(/\{\w+\}/g, () => rest.shift()) + query, {
        method,
        headers: { "x-goog-api-key": API_KEY },
        body: typeof body === "object" ? JSON.stringify(body) : body,
      });
      const answer = await response.json();
      expect(response.status, `${route}: ${answer.error?.message}`).toBe(200);
      if (typeof body === "object") check(`the body of ${route}`, requestBody, body);
      check(`the answer to ${route}`, responses[200], answer);
      return answer;
    }

    const agent = {
      base_agent: "berth",
      base_environment: { sources: [DENY_WRITES] },
      tools: [{ type: "code_execution" }],
    };
    const interaction = {
      agent: "saved",
      environment: "remote",
      input: '$ touch /made\n! write_file {"path":"/a","content":""}',
    };
    const resources = {
      agents: [{ id: "saved", ...agent }, { description: "Changed." }],
      "agents/templates": [{ id: "template", base_agent: "berth" }, { description: "Changed." }],
      credentials: [
        { type: "bearer_token", token: "one" },
        { type: "bearer_token", token: "two" },
      ],
      environments: [{ sources: [inline("/notes", "Text.")] }],
      webhooks: [{ uri: "https://hook.test/", subscribed_events: ["interaction.completed"] }, { name: "Changed" }],
      triggers: [{ schedule: "0 9 1 1 *", time_zone: "UTC", interaction }, { display_name: "Changed" }],
    };
    const made = {};
    for (const [name, [body, change]] of Object.entries(resources)) {
      made[name] = { ids: [(await call(`POST /v1beta/${name}`, { body })).id] };
      if (change) await call(`PATCH /v1beta/${name}/{id}`, { ...made[name], body: change });
    }
    made.interactions = { ids: [(await call("POST /v1beta/interactions", { body: interaction })).id] };
    await call("POST /v1beta/interactions/{id}:cancel", made.interactions);
    await call("POST /berth/v1/agents/{id}:rollback", { ...made.agents, body: {} });
    const simulated = { tool: "write_file", arguments: { path: "/a", content: "" } };
    await call("POST /berth/v1/agents/{id}/hooks:simulate", { ...made.agents, body: simulated });
    await call("POST /v1beta/webhooks/{id}:rotateSigningSecret", { ...made.webhooks, body: {} });
    await call("PUT /upload/v1beta/environments/{id}/files/{path}", {
      ids: [...made.environments.ids, "new"],
      body: "Text.",
    });
    const { environment_id } = await call("GET /v1beta/interactions/{id}", made.interactions);
    await call("GET /v1beta/environments/{id}/files/{path}", { ids: [environment_id, ""] });
    await call("GET /berth/v1/agents/{id}/changes", { ...made.agents, query: "?from=1&to=2" });
    await call("POST /v1beta/triggers/{id}/executions", made.triggers);

    // Every other read that needs no more than one of these ids.
    let reads = 0;
    for (const [path, { get }] of Object.entries(paths)) {
      const needs = get?.parameters.filter(({ required }) => required).length;
      const owner = made[/v1(?:beta)?\/(.+?)\/\{id\}/.exec(path)?.[1]];
      if (!get?.responses[200]?.content["application/json"] || needs > (owner ? 1 : 0)) continue;
      await call(`GET ${path}`, owner);
      reads++;
    }
    expect(reads).toBeGreaterThan(20);
    for (const name of Object.keys(made).reverse()) await call(`DELETE /v1beta/${name}/{id}`, made[name]);
  });
});
