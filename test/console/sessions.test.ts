import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { appWithConsole } from "../../src/server/console/app.ts";
import { berth, serve } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { API_KEY, startServer } from "../support/server.ts";

const SESSION = "/berth/v1/console/session";
let server;

beforeAll(async () => {
  server = await startServer({ consoleHosts: "Berth.test,https://proxy.test:8443" });
});
afterAll(() => server.close());
afterEach(() => vi.useRealTimers());

/** Unlike `fetch`, it sends the Host that it is given. */
async function ask(path, headers = {}, { method = "GET", body, url = server.url } = {}) {
  const [response] = await once(request(url + path, { method, headers }).end(body && JSON.stringify(body)), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

/** `sent` is what the console's own page would then send. */
async function signIn(body, { url = server.url, headers = { origin: url } } = {}) {
  const answer = await ask(SESSION, headers, { method: "POST", body, url });
  const [setCookie] = answer.headers["set-cookie"] ?? [""];
  const sent = {
    cookie: setCookie.split(";")[0],
    "x-berth-proof": JSON.parse(answer.body).proof ?? "none",
    "sec-fetch-site": "same-origin",
  };
  return { ...answer, setCookie, sent };
}

const statusWith = async (headers) => (await ask("/v1beta/agents", headers)).status;
const newToken = () => server.runtime.sessions.createLink({ project: "default", key_hash: null });

test("a link signs in once, even when it is used twice at the same moment", async () => {
  const token = await newToken();
  const tries = await Promise.all([signIn({ token }), signIn({ token })]);
  expect(tries.map(({ status }) => status).sort()).toEqual([200, 401]);
  const { setCookie, sent } = tries.find(({ status }) => status === 200);
  expect(setCookie).toMatch(/; HttpOnly; SameSite=Strict$/);
  expect(await statusWith(sent)).toBe(200);
});

test("a sign-in, which anyone may send, is refused unread if it is large", async () => {
  expect((await signIn({ key: "k".repeat(20_000) })).status).toBe(413);
});

test("a link lasts ten minutes, and a session a week", async () => {
  const [early, late] = [await newToken(), await newToken()];
  const start = Date.now();
  vi.useFakeTimers({ toFake: ["Date"], now: start + 9 * 60_000 });
  const { sent } = await signIn({ token: early });
  vi.setSystemTime(start + 11 * 60_000);
  expect((await signIn({ token: late })).status).toBe(401);
  vi.setSystemTime(start + 6 * 86_400_000);
  expect(await statusWith(sent)).toBe(200);
  vi.setSystemTime(start + 8 * 86_400_000);
  expect(await statusWith(sent)).toBe(401);
});

test("a session ends at sign-out", async () => {
  const { sent } = await signIn({ key: ` ${API_KEY}\n` });
  expect(await statusWith(sent)).toBe(200);
  await ask(SESSION, sent, { method: "DELETE" });
  expect(await statusWith(sent)).toBe(401);
});

test("a project's key opens that project, and its sessions and links end when it is revoked", async () => {
  const { id, key } = await server.runtime.keys.create("other", "");
  const link = async () =>
    JSON.parse((await ask("/berth/v1/console/links", { "x-goog-api-key": key }, { method: "POST" })).body);
  const sessions = [await signIn({ key }), await signIn(await link())];
  const unused = await link();
  for (const { sent } of sessions) expect(JSON.parse((await ask(SESSION, sent)).body).project).toBe("other");
  await server.runtime.keys.revoke(id);
  for (const { sent } of sessions) expect(await statusWith(sent)).toBe(401);
  expect((await signIn(unused)).status).toBe(401);
  expect((await signIn({ key })).status).toBe(401);
});

test("another replica honours a session, unless the server's key has changed", async () => {
  const { sent } = await signIn({ token: await newToken() });
  const statusAt = async (serverKey) => {
    const replica = appWithConsole(server.runtime, { serverKey, hosts: [], folder: "dist/console" }, { info() {} });
    return (await replica.request(`${server.url}/v1beta/agents`, { headers: sent })).status;
  };
  expect([await statusAt(API_KEY), await statusAt("a-new-key")]).toEqual([200, 401]);
});

test("neither the cookie nor the proof opens anything alone, and a session makes no links", async () => {
  const { sent } = await signIn({ key: API_KEY });
  expect(await statusWith({ ...sent, cookie: "" })).toBe(401);
  expect(await statusWith({ ...sent, "x-berth-proof": "" })).toBe(401);
  expect(await statusWith({ ...sent, "x-berth-proof": (await signIn({ key: API_KEY })).sent["x-berth-proof"] })).toBe(
    401,
  );
  expect((await ask("/berth/v1/console/links", sent, { method: "POST" })).status).toBe(401);
});

test("a session works only from the console's own origin", async () => {
  const { "sec-fetch-site": _, ...secrets } = (await signIn({ key: API_KEY })).sent;
  const refused = [
    {},
    { "sec-fetch-site": "same-site" },
    { "sec-fetch-site": "none" },
    { "sec-fetch-site": "cross-site", origin: server.url },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { referer: "http://other.test/" },
  ];
  for (const signs of refused) {
    expect([signs, await statusWith({ ...secrets, ...signs })]).toEqual([signs, 403]);
    expect((await signIn({ key: API_KEY }, { headers: signs })).status).toBe(403);
  }
  expect(await statusWith({ ...secrets, referer: `${server.url}/runs` })).toBe(200);
  // A proxy's own password is no API key.
  expect(await statusWith({ ...secrets, origin: server.url, authorization: "Basic dTpw" })).toBe(200);
});

test.each([
  ["localhost", 200],
  ["[::1]", 200],
  ["berth.test", 200],
  ["proxy.test", 200],
  ["other.test", 403],
  ["localhost.other.test", 403],
  ["127.0.0.1.other.test", 403],
])("as %s the console answers %i, and a key works all the same", async (name, status) => {
  const { sent } = await signIn({ key: API_KEY });
  const host = `${name}:${new URL(server.url).port}`;
  const page = await ask("/runs", { host, accept: "text/html" });
  expect([page.status, await statusWith({ ...sent, host })]).toEqual([status, status]);
  expect((await signIn({ key: API_KEY }, { headers: { host, origin: `http://${host}` } })).status).toBe(status);
  expect(await statusWith({ host, "x-goog-api-key": API_KEY })).toBe(200);
});

test("behind TLS the cookie is Secure", async () => {
  const { setCookie } = await signIn(
    { key: API_KEY },
    { headers: { host: "berth.test", origin: "https://berth.test" } },
  );
  expect(setCookie).toContain("; Secure");
});

test("the page has a strict policy, and no API path or missing file gets the page", async () => {
  const { headers } = await ask("/");
  expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  expect(headers["content-security-policy"]).not.toContain("unsafe");
  expect((await ask("/v1beta/nothing", { accept: "text/html" })).status).toBe(404);
  expect((await ask("/assets/nothing.js")).status).toBe(404);
  expect((await ask("/assets/..%2f..%2fguest.cjs")).status).toBe(404);
});

test("berth serve and berth console print links that work, and no secret reaches the log or the database", async () => {
  const data = dataFolder();
  const env = { BERTH_DATA_DIR: data.path };
  const { url, printed, stop } = await serve({ env });
  onTestFinished(() => stop().then(data.remove));
  const links = [
    (await printed(/http\S+#token=\S+(?=\n)/))[0],
    (await berth(["console", "--port", new URL(url).port], { env })).stdout.trim(),
    (await berth(["console", "--server", url], { env: { BERTH_API_KEY: API_KEY } })).stdout.trim(),
  ];
  const secrets = [];
  for (const link of links) {
    const [base, token] = link.split("/#token=");
    const { sent } = await signIn({ token }, { url: base });
    expect((await ask(`/v1beta/agents?proof=${sent["x-berth-proof"]}`, sent, { url })).status).toBe(200);
    secrets.push(token, sent.cookie.split("=")[1], sent["x-berth-proof"]);
  }
  const stored = ["berth.db", "berth.db-wal"].map((name) => readFileSync(join(data.path, "private", name), "latin1"));
  const kept = [(await stop()).stderr, ...stored].join();
  expect(secrets.filter((secret) => kept.includes(secret))).toEqual([]);
});
