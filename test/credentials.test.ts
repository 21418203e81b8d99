import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { GoogleGenAI } from "genai-3";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { berth } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { startOrigin } from "./support/origin.ts";
import { API_KEY, startServer } from "./support/server.ts";

let server;
let api;
let login;
/** The token server's state: each refresh token is good once. */
const grants = { count: 0, life: 3600 };

beforeAll(async () => {
  api = await startOrigin(["api.test", "other.test"], async (request, response) => {
    const body = await text(request);
    response.setHeader("x-seen", request.headers.authorization ?? "");
    response.end(JSON.stringify({ url: request.url, headers: request.headers, body }));
  });
  login = await startOrigin(["login.test"], async (request, response) => {
    const form = new URLSearchParams(await text(request));
    const isGood = form.get("refresh_token") === `refresh-${grants.count}` && form.get("client_secret") === "shh";
    if (!isGood) return response.writeHead(400).end(JSON.stringify({ error: "invalid_grant", detail: `${form}` }));
    const next = ++grants.count;
    response.end(
      JSON.stringify({ access_token: `access-${next}`, refresh_token: `refresh-${next}`, expires_in: grants.life }),
    );
  });
  server = await startServer({ egressHosts: [...api.hosts, ...login.hosts].join(",") });
});
afterAll(() => Promise.all([server.close(), api.close(), login.close()]));

const create = (body) => server.call("/credentials", { body });
const patch = (id, body, query = "") => server.call(`/credentials/${id}${query}`, { method: "PATCH", body });
const allowing = (...allowlist) => ({ environment: { network: { allowlist } } });
const lastHeaders = () => api.requests.at(-1).headers;
const CURL = "$ curl -sS https://api.test/";

test("the SDK manages credentials, and gets no value back", async () => {
  const { credentials } = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } });
  const made = await credentials.create({ id: "sdk", type: "bearer_token", token: "one" });
  const times = { create_time: expect.any(String), update_time: expect.any(String) };
  expect({ ...made, sdkHttpResponse: undefined }).toEqual({
    id: "sdk",
    type: "bearer_token",
    status: "active",
    ...times,
  });
  await credentials.update("sdk", { type: "bearer_token", token: "two" });
  expect((await credentials.list()).credentials.map(({ id }) => id)).toContain("sdk");
  await expect(credentials.create({ id: "sdk", type: "bearer_token", token: "x" })).rejects.toMatchObject({
    status: 409,
  });
  await credentials.delete("sdk");
  await expect(credentials.get("sdk")).rejects.toMatchObject({ status: 404 });
});

test("a planted secret is used, and then found nowhere", async () => {
  const secrets = ["planted-bearer-7f3a", "planted-transform-91c2", "planted-variable-55d0"];
  const answers = [
    await create({ id: "planted", type: "bearer_token", token: secrets[0] }),
    await create({
      id: "planted-variable",
      type: "environment_variable",
      value: secrets[2],
      injection_location: ["query", "body"],
      trusted_domains: ["api.test"],
    }),
  ];
  const environment = {
    network: { allowlist: [{ domain: "api.test", credential: "planted", transform: [{ "X-Key": secrets[1] }] }] },
    env: { TOKEN: { credential: "planted-variable" }, PLAIN: "visible" },
  };
  answers.push(
    await server.call("/agents", { body: { id: "keeper", base_agent: "berth", base_environment: environment } }),
  );
  const run = await server.run(
    [
      '$ curl -sSiv --data "t=$TOKEN" "https://api.test/?t=$TOKEN" 2>&1 | tee /workspace/seen.txt',
      '! url_context {"urls": ["https://api.test/page"]}',
      "$ env; cat /proc/[0-9]*/{environ,cmdline} 2>&1 | tr '\\0' ' '; cat $SSL_CERT_FILE | grep -c PRIVATE; true",
      "$ grep -rIl --exclude-dir=go 'plante[d]-[a-z]*-[0-9]' /etc /run /tmp /root /workspace /var; echo searched",
    ].join("\n"),
    { environment },
  );
  const sent = api.requests.find(({ method }) => method === "POST");
  expect(sent).toMatchObject({
    url: `/?t=${secrets[2]}`,
    headers: { authorization: `Bearer ${secrets[0]}`, "x-key": secrets[1] },
  });
  expect(lastHeaders().authorization).toBe(`Bearer ${secrets[0]}`);
  expect(run.answer).toContain("TOKEN=__GEMINI_CRED_planted-variable__");
  expect(run.answer).toContain("PLAIN=visible");
  expect(run.steps.at(-2).result).toBe("searched\n");

  const routes = [
    "/credentials",
    "/agents",
    "/agents/keeper",
    `/interactions/${run.id}`,
    `/interactions/${run.id}?stream=true`,
    `/berth/v1/interactions/${run.id}/events`,
    `/files/environment-${run.environment_id}:download?alt=media`,
  ];
  const privateFolder = join(server.dataDir, "private");
  const places = {
    answers: JSON.stringify([answers, run]),
    logs: JSON.stringify(server.logs),
    ...Object.fromEntries(
      await Promise.all(routes.map(async (route) => [route, await (await server.send(route)).text()])),
    ),
    ...Object.fromEntries(
      readdirSync(privateFolder, { withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ name }) => [name, readFileSync(join(privateFolder, name), "latin1")]),
    ),
  };
  expect(places["berth.db-wal"]).toContain("seen.txt");
  expect(places[routes.at(-1)]).toContain("x-seen");
  const leaks = Object.keys(places).filter((place) => secrets.some((secret) => places[place].includes(secret)));
  expect(leaks).toEqual([]);
});

test("a rotation applies to the next request, and a deletion stops it", async () => {
  await create({ id: "turning", type: "bearer_token", token: "before", header_name: "X-Api-Key", prefix: "" });
  const { environment_id: environment } = await server.run(
    CURL,
    allowing({ domain: "api.test", credential: "turning" }),
  );
  expect(lastHeaders()["x-api-key"]).toBe("before");
  await patch("turning", { type: "bearer_token", token: "after", prefix: "ignored" }, "?update_mask=token");
  await server.run(CURL, { environment });
  expect(lastHeaders()["x-api-key"]).toBe("after");

  await server.call("/credentials/turning", { method: "DELETE" });
  const before = api.requests.length;
  expect((await server.run(CURL, { environment })).answer).toContain('no credential "turning"');
  expect(api.requests).toHaveLength(before);
});

test("OAuth2 refreshes at once, renews when the token has expired, and keeps the rotated refresh token", async () => {
  const oauth = { type: "oauth2", client_id: "me", client_secret: "shh", token_url: "https://login.test/token" };
  const refused = await create({ ...oauth, id: "oauth", refresh_token: "wrong-refresh" });
  expect(refused).toMatchObject({ http: 400, error: { message: expect.stringContaining("invalid_grant") } });
  expect(refused.error.message).not.toMatch(/wrong-refresh|shh/);

  grants.life = 0;
  expect(await create({ ...oauth, id: "oauth", refresh_token: "refresh-0" })).toMatchObject({ status: "active" });
  const rules = allowing({ domain: "api.test", credential: "oauth" });
  await server.run(CURL, rules);
  expect(lastHeaders().authorization).toBe("Bearer access-2");
  grants.life = 3600;
  await server.run("$ for i in 1 2 3 4; do curl -sS https://api.test/ & done; wait", rules);
  expect(api.requests.slice(-4).map(({ headers }) => headers.authorization)).toEqual(Array(4).fill("Bearer access-3"));
});

test("a new token_url does not get the secrets that were stored for another server", async () => {
  const secrets = { client_secret: "shh", refresh_token: `refresh-${grants.count}` };
  await create({ id: "moving", type: "oauth2", client_id: "me", token_url: "https://login.test/token", ...secrets });
  const moved = { type: "oauth2", token_url: "https://other.test/token" };
  const before = api.requests.length;
  expect((await patch("moving", moved)).error.message).toMatch(/Send client_secret and refresh_token/);
  expect((await patch("moving", { ...moved, ...secrets }, "?update_mask=token_url")).http).toBe(400);
  expect(api.requests).toHaveLength(before);
  expect((await patch("moving", { type: "oauth2", token_url: "https://login.test/v2" })).http).toBe(200);
});

test.each([
  [{ type: "bearer_token", token: "two\nlines" }, /one line/],
  [{ type: "bearer_token", token: "Bearer pasted-whole" }, /bare token/],
  [{ type: "bearer_token", token: "x", header_name: "Host" }, /sets Host itself/],
  [
    { type: "environment_variable", value: "x\n", injection_location: "header", trusted_domains: ["a.test"] },
    /one line/,
  ],
  [{ type: "environment_variable", value: "x", injection_location: "header" }, /trusted_domains/],
  [
    { type: "environment_variable", value: "x", injection_location: "body", trusted_domains: ["https://a.test/"] },
    /a\.test/,
  ],
  [
    { type: "oauth2", client_id: "a", client_secret: "b", refresh_token: "c", token_url: "https://10.0.0.1/" },
    /10\.0\.0\.1/,
  ],
])("a credential that cannot work is refused: %j", async (body, message) => {
  expect(await create(body)).toMatchObject({ http: 400, error: { message: expect.stringMatching(message) } });
});

test("a reference that cannot work is refused before the run", async () => {
  await create({ id: "header-only", type: "bearer_token", token: "x" });
  expect((await server.run("hi", allowing({ domain: "api.test", credential: "absent" }))).http).toBe(404);
  const asVariable = await server.run("hi", { environment: { env: { A: { credential: "header-only" } } } });
  expect(asVariable.error.message).toMatch(/allowlist rule/);
  const copiedBack = await server.run("hi", allowing({ domain: "api.test", transform: { A: "[redacted]" } }));
  expect(copiedBack.error.message).toMatch(/real value/);
  expect((await server.run("hi", { environment: { env: { "A=B": "c" } } })).error.message).toMatch(/letters, digits/);
});

describe("berth secret", () => {
  test("sets, rotates and removes on a server, from standard input", async () => {
    const secret = (args, stdin?) =>
      berth(["secret", ...args, "--server", server.url], { stdin, env: { BERTH_API_KEY: API_KEY } });
    const rules = allowing({ domain: "api.test", credential: "cli" });
    expect((await secret(["set", "cli", "--prefix", "token"], "\ufefffirst\r\n")).stderr).toMatch(/Stored cli/);
    await server.run(CURL, rules);
    expect(lastHeaders().authorization).toBe("token first");
    expect((await secret(["set", "cli"], "second\n")).stderr).toMatch(/Rotated/);
    await server.run(CURL, rules);
    expect(lastHeaders().authorization).toBe("token second");
    expect(await secret(["set", "cli"], "\n")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/Nothing was stored/),
    });
    expect((await secret(["rm", "cli"])).code).toBe(0);
    expect((await secret(["rm", "cli"])).stderr).toMatch(/no credential "cli"/);
  });

  test("works on a data folder with no server", async () => {
    const data = dataFolder();
    onTestFinished(data.remove);
    const env = { BERTH_DATA_DIR: data.path };
    await berth(["secret", "set", "maps", "--trust", "api.test", "--in", "query"], { env, stdin: "value" });
    expect((await berth(["secret", "list"], { env })).stdout).toMatch(/^NAME +TYPE.*\nmaps +environment_variable /);
  });
});
