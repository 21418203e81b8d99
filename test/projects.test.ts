import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { allRoutes } from "../src/server/routes/all.ts";
import { berth } from "./support/cli.ts";
import { startOrigin } from "./support/origin.ts";
import { client, frames, startServer } from "./support/server.ts";

const receiver = await startOrigin(["hooks.test"], (_, response) => response.end());
const server = await startServer({ egressHosts: receiver.hosts.join(",") });
afterAll(() => Promise.all([server.close(), receiver.close()]));

const keys = (...args) => berth(["keys", ...args, "--data-dir", server.dataDir]);
async function newKey(name, project) {
  const { stdout, stderr } = await keys("create", name, "--project", project);
  return { key: stdout.trim(), id: /Made key (\w+)/.exec(stderr)[1] };
}

let count = 0;
const unique = (prefix) => `${prefix}-${++count}-id`;
const SCHEDULE = { schedule: "0 0 1 1 *", time_zone: "UTC" };
const TASK = { agent: "berth", input: "hi" };
const BODIES = {
  interactions: () => TASK,
  environments: () => ({}),
  agents: () => ({ id: unique("agent"), base_agent: "berth" }),
  "agents/templates": () => ({ id: unique("template"), base_agent: "berth" }),
  credentials: () => ({ id: unique("credential"), type: "bearer_token", token: "secret" }),
  triggers: () => ({ ...SCHEDULE, interaction: TASK }),
  webhooks: () => ({ uri: "https://hooks.test/", subscribed_events: ["interaction.failed"] }),
};

/** A project's client, and the id of one resource of each kind. */
async function tenant(key) {
  const api = client(server.url, key);
  const make = async (kind) => (await api.call(`/${kind}`, { body: BODIES[kind]() })).id.replace(/@v1$/, "");
  const ids = {};
  for (const kind of Object.keys(BODIES)) ids[kind] = await make(kind);
  return { key, ...api, make, ids };
}

const owner = await tenant((await newKey("owner", "default")).key);
const stranger = await tenant((await newKey("stranger", "other")).key);
const revoked = await newKey("former", "default");
const beforeRevoking = await client(server.url, revoked.key).call("/agents");
await keys("revoke", revoked.id);

const { interactions: run, environments: environment, agents: agent, credentials: credential } = owner.ids;
const template = owner.ids["agents/templates"];
await owner.call(`/agents/${agent}`, { method: "PATCH", body: { description: "A second version" } });
await owner.call(`/upload/v1beta/environments/${environment}/files/note`, { method: "PUT", body: "private" });
await owner.run("hi", { agent });

// A row lists attempts. Each gives the path's parameters, a query and a body, for the tenant that calls.
// The owner's must succeed. The stranger's must be `refused`, or else not show what the owner's `shows`.
const OPEN = "open";
const REFUSED_TO_ALL = "refused to all";

const atOwners = (kind, more = {}) => ({ name: "its id", refused: 404, of: () => ({ id: owner.ids[kind], ...more }) });
const atDoomed = (kind) => ({ name: "its id", refused: 404, prepare: () => owner.make(kind), of: (_, id) => ({ id }) });
const listing = (shows) => ({ name: "a list", shows, of: () => ({}) });
// Whatever is wrong with an MCP server's declaration is a 400.
const refusalOf = (name) => (name.includes("MCP") ? 400 : 404);
const naming = (bodies, base = (_) => ({})) =>
  Object.entries(bodies).map(([name, body]) => ({
    name,
    refused: refusalOf(name),
    of(caller) {
      const request = base(caller);
      return { ...request, body: { ...request.body, ...body } };
    },
  }));
const creating = (kind, bodies) => naming(bodies, () => ({ body: BODIES[kind]() }));
const changing = (kind, bodies) => naming(bodies, ({ ids }) => ({ id: ids[kind] }));
const under = (field, values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`${field}: ${name}`, { [field]: value }]));

const SECRETS = {
  "a rule's credential": { network: { allowlist: [{ domain: "hooks.test", credential }] } },
  "a variable's credential": { env: { TOKEN: { credential: "owners-variable" } } },
};
await owner.call("/credentials", {
  body: {
    id: "owners-variable",
    type: "environment_variable",
    value: "secret",
    injection_location: "header",
    trusted_domains: ["hooks.test"],
  },
});
const ENVIRONMENTS = { "an id": environment, ...SECRETS };
const MCP = {
  "an MCP server's credential": { tools: [{ type: "mcp_server", name: "a", url: "https://hooks.test/", credential }] },
};
const IN_A_RUN = {
  agent: { agent },
  previous_interaction_id: { previous_interaction_id: run },
  ...under("environment", { ...ENVIRONMENTS, environment_id: { type: "remote", environment_id: environment } }),
  ...MCP,
};
const IN_AN_AGENT = { template: { template }, ...under("base_environment", ENVIRONMENTS), ...MCP };
const IN_A_TEMPLATE = { ...under("environment", SECRETS), ...MCP };

async function openShell() {
  const [id, closing] = [await owner.make("environments"), new AbortController()];
  onTestFinished(() => closing.abort());
  const options = { body: { command: ["cat"] }, signal: closing.signal };
  const events = frames(await owner.send(`/berth/v1/environments/${id}/shells`, options));
  return { id, shell: (await events.next()).value.id };
}

const deployment = ({ ids }, more = {}) => ({
  body: { agent: { ...BODIES.agents(), ...more }, files_from: ids.environments },
});

const ROWS = {
  "POST /{v}/interactions": creating("interactions", IN_A_RUN),
  "GET /{v}/interactions/{id}": [atOwners("interactions"), atOwners("interactions", { query: "stream=true" })],
  "POST /{v}/interactions/{id}/cancel": [atOwners("interactions")],
  "POST /{v}/interactions/{id}:cancel": [atOwners("interactions")],
  "DELETE /{v}/interactions/{id}": [atDoomed("interactions")],
  "GET /berth/v1/interactions": [listing(run)],
  "GET /berth/v1/interactions/{id}": [atOwners("interactions")],
  "GET /berth/v1/interactions/{id}/events": [
    atOwners("interactions"),
    atOwners("interactions", { query: "stream=true" }),
  ],
  "GET /berth/v1/interactions/{id}/checkpoints": [atOwners("interactions")],
  "GET /berth/v1/environments/{id}/patch": [
    {
      ...atDoomed("environments"),
      async prepare() {
        const id = await owner.make("environments");
        const addRepository = (open) => open.transaction(async () => ({ config: { repository: "/workspace" } }));
        return server.runtime.environments.use({ project: "default", id }, addRepository).then(() => id);
      },
    },
  ],
  "GET /berth/v1/interactions/{id}/diff": [atOwners("interactions")],
  "POST /berth/v1/interactions/{id}:undo": [atOwners("interactions", { body: {} })],
  "POST /berth/v1/interactions/{id}:branch": [atOwners("interactions", { body: { step: 0, input: "more" } })],
  "POST /berth/v1/interactions/{id}/follow-ups": [
    atOwners("interactions", { body: { input: "more" } }),
    ...changing("interactions", { environment: { input: "more", environment } }),
  ],
  "GET /berth/v1/usage": [listing(agent)],

  "POST /{v}/agents/templates": creating("agents/templates", IN_A_TEMPLATE),
  "GET /{v}/agents/templates": [listing(template)],
  "GET /{v}/agents/templates/{id}": [
    atOwners("agents/templates"),
    atOwners("agents/templates", { id: `${template}@v1` }),
  ],
  "PATCH /{v}/agents/templates/{id}": [
    atOwners("agents/templates", { body: { description: "Changed" } }),
    ...changing("agents/templates", IN_A_TEMPLATE),
  ],
  "DELETE /{v}/agents/templates/{id}": [atDoomed("agents/templates")],

  "POST /{v}/agents": creating("agents", { ...IN_AN_AGENT, ...under("environment", ENVIRONMENTS) }),
  "GET /{v}/agents": [listing(agent)],
  "GET /{v}/agents/{id}": [atOwners("agents")],
  "PATCH /{v}/agents/{id}": [
    atOwners("agents", { body: { description: "Changed" } }),
    ...changing("agents", IN_AN_AGENT),
  ],
  "DELETE /{v}/agents/{id}": [atDoomed("agents")],
  "POST /berth/v1/agents:deploy": [
    ...naming({ files_from: { files_from: environment } }, deployment),
    ...Object.entries({ template: { template }, ...under("base_environment", SECRETS), ...MCP }).map(
      ([name, fields]) => ({ name, refused: refusalOf(name), of: (caller) => deployment(caller, fields) }),
    ),
  ],
  "GET /berth/v1/agents/{id}/versions": [atOwners("agents")],
  "GET /berth/v1/agents/{id}/summary": [atOwners("agents")],
  "GET /berth/v1/agents/{id}/changes": [atOwners("agents", { query: "from=1" })],
  "POST /berth/v1/agents/{id}:rollback": [atOwners("agents", { body: { version: 1 } })],
  "POST /berth/v1/agents/{id}/hooks:simulate": [
    atOwners("agents", { body: { tool: "code_execution", arguments: { code: "ls" } } }),
  ],
  "POST /berth/v1/agents/{id}/environments": [atOwners("agents")],

  "POST /{v}/environments": creating("environments", {
    from_environment: { from_environment: environment },
    ...SECRETS,
  }),
  "POST /berth/v1/environments": creating("environments", {
    from_environment: { from_environment: environment },
    ...SECRETS,
  }),
  "GET /{v}/environments": [listing(environment)],
  "GET /{v}/environments/{id}": [atOwners("environments")],
  "DELETE /{v}/environments/{id}": [atDoomed("environments")],
  "POST /berth/v1/environments/{id}/shells": [atOwners("environments", { body: { command: ["true"] } })],
  "POST /berth/v1/environments/{id}/shells/{shell}/input": [
    { name: "its ids", refused: 404, prepare: openShell, of: (_, ids) => ({ ...ids, body: { end: true } }) },
    {
      name: "its shell, under the caller's environment",
      refused: 404,
      prepare: openShell,
      of: (caller, { id, shell }) => ({ id: caller === owner ? id : caller.ids.environments, shell, body: {} }),
    },
  ],
  "GET /{v}/environments/{id}/files/{path*}": [
    atOwners("environments", { path: "note" }),
    atOwners("environments", { path: "note", query: "alt=media" }),
  ],
  "GET /berth/v1/environments/{id}/archive/{path*}": [atOwners("environments", { path: "note" })],
  "GET /{v}/files/environment-{id}:download": [atOwners("environments")],
  "PUT /upload/{v}/environments/{id}/files/{path*}": [
    atOwners("environments", { path: "whole", body: "text" }),
    atOwners("environments", { path: "resumable", query: "uploadType=resumable" }),
  ],

  "POST /{v}/credentials": [
    {
      name: "the same id in both projects",
      of: () => ({ body: { id: "same", type: "bearer_token", token: "secret" } }),
    },
  ],
  "GET /{v}/credentials": [listing(credential)],
  "GET /{v}/credentials/{id}": [atOwners("credentials")],
  "PATCH /{v}/credentials/{id}": [atOwners("credentials", { body: { type: "bearer_token", token: "next" } })],
  "DELETE /{v}/credentials/{id}": [atDoomed("credentials")],

  "POST /{v}/triggers": creating("triggers", {
    environment_id: { environment_id: environment },
    ...under("interaction", Object.fromEntries(Object.entries(IN_A_RUN).map(([k, v]) => [k, { ...TASK, ...v }]))),
  }),
  "GET /{v}/triggers": [listing(owner.ids.triggers)],
  "GET /{v}/triggers/{id}": [atOwners("triggers")],
  "PATCH /{v}/triggers/{id}": [atOwners("triggers", { body: { display_name: "Changed" } })],
  "DELETE /{v}/triggers/{id}": [atDoomed("triggers")],
  "POST /{v}/triggers/{id}/executions": [atOwners("triggers")],
  "GET /{v}/triggers/{id}/executions": [atOwners("triggers")],
  "GET /berth/v1/triggers/{id}/upcoming": [atOwners("triggers")],

  "POST /{v}/webhooks": [{ name: "the same URI in both projects", of: () => ({ body: BODIES.webhooks() }) }],
  "GET /{v}/webhooks": [listing(owner.ids.webhooks)],
  "GET /{v}/webhooks/{id}": [atOwners("webhooks")],
  "PATCH /{v}/webhooks/{id}": [atOwners("webhooks", { body: { name: "Changed" } })],
  "DELETE /{v}/webhooks/{id}": [atDoomed("webhooks")],
  "POST /{v}/webhooks/{id}:ping": [atOwners("webhooks")],
  "POST /{v}/webhooks/{id}:rotateSigningSecret": [atOwners("webhooks", { body: {} })],
  "POST /{v}/webhooks/{id}/rotate_secret": [atOwners("webhooks", { body: {} })],

  "GET /metrics": [{ name: "the figures of all projects", refused: 403, of: () => ({}) }],

  "GET /healthz": OPEN,
  "GET /readyz": OPEN,
  "GET /berth/v1/openapi.json": OPEN,
  "GET /.well-known/jwks.json": OPEN,
  "POST /upload/{v}/sessions": OPEN,
  "PUT /upload/{v}/sessions": OPEN,

  "PUT /{v}/environments/{id}/files/{path*}": REFUSED_TO_ALL,
  "GET /{v}/voices/{rest*}": REFUSED_TO_ALL,
  "POST /{v}/voices/{rest*}": REFUSED_TO_ALL,
  "DELETE /{v}/voices/{rest*}": REFUSED_TO_ALL,
  "POST /{v}/decisions": REFUSED_TO_ALL,
  "POST /{v}/models/{rest*}": REFUSED_TO_ALL,
  "GET /{v}/interactions/live": REFUSED_TO_ALL,
  "POST /{v}/interactions/{id}:webrtc": REFUSED_TO_ALL,
  "POST /{v}/interactions/{id}/auth_tokens": REFUSED_TO_ALL,
  "DELETE /{v}/interactions/{id}/auth_tokens/{token}": REFUSED_TO_ALL,
  "POST /{v}/environments:leaseInteractions": REFUSED_TO_ALL,
};

const routes = allRoutes(server.runtime).map((route) => ({ ...route, name: `${route.method} ${route.path}` }));

async function send({ method, path }, key, { query = "", body, ...given }) {
  const parameters = { v: "v1beta", ...given };
  const url = `${server.url}${path.replace(/\{(\w+)\*?\}/g, (_, name) => parameters[name] ?? "any")}?${query}`;
  const response = await fetch(url, {
    method,
    headers: key ? { "x-goog-api-key": key } : {},
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  return { status: response.status, text: await response.text() };
}

async function expectKeyRequired(route, request) {
  for (const key of [undefined, revoked.key]) {
    for (const v of ["v1beta", "v1"]) expect((await send(route, key, { ...request, v })).status).toBe(401);
  }
}

test("every route has a row, and the open ones are named", () => {
  expect(Object.keys(ROWS).sort()).toEqual(routes.map(({ name }) => name).sort());
  expect(routes.filter(({ name, isPublic = false }) => isPublic !== (ROWS[name] === OPEN))).toEqual([]);
});

describe.each(routes.filter(({ name }) => ROWS[name]).map((route) => [route.name, route]))("%s", (name, route) => {
  const row = ROWS[name];
  if (row === OPEN) {
    test("is open", async () => {
      const isSession = route.path.endsWith("/sessions");
      expect((await send(route, undefined, { query: "upload_id=guessed" })).status).toBe(isSession ? 404 : 200);
    });
  } else if (row === REFUSED_TO_ALL) {
    test("needs a key, and is then refused to all", async () => {
      await expectKeyRequired(route, {});
      for (const { key } of [stranger, owner]) expect((await send(route, key, {})).status).toBe(400);
    });
  } else {
    test.each(row.map((attempt) => [attempt.name, attempt]))("%s", async (_, { prepare, of, refused = 200, shows }) => {
      const prepared = await prepare?.();
      await expectKeyRequired(route, of(owner, prepared));
      const foreign = await send(route, stranger.key, of(stranger, prepared));
      expect(foreign.status, foreign.text).toBe(refused);
      const own = await send(route, owner.key, of(owner, prepared));
      expect(own.status, own.text).toBe(200);
      if (!shows) return;
      expect(own.text).toContain(shows);
      for (const id of Object.values(owner.ids)) expect(foreign.text).not.toContain(id);
    });
  }
});

test("a key works until it is revoked, and is stored only as a hash", async () => {
  expect(beforeRevoking.http).toBe(200);
  const { stdout } = await keys("list");
  expect(stdout).toMatch(/other +stranger .* active/);
  expect(stdout).toMatch(new RegExp(`${revoked.id} +default +former .* revoked`));

  const folder = join(server.dataDir, "private");
  const files = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = Buffer.concat(files.map(({ name }) => readFileSync(join(folder, name)))).toString("latin1");
  expect(stored.includes(revoked.id)).toBe(true);
  for (const { key } of [owner, stranger, revoked]) expect((stored + stdout).includes(key.slice(-24))).toBe(false);
});
