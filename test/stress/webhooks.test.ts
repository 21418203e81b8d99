import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import * as genai2 from "genai-2";
import * as genai3 from "genai-3";
import { createRemoteJWKSet, jwtVerify } from "jose";
import { Webhook } from "standardwebhooks";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { ModelCatalogue } from "../../src/models/catalogue.ts";
import { ModelError } from "../../src/models/model.ts";
import { scriptedModel } from "../../src/models/scripted.ts";
import { CreateInteractionSchema } from "../../src/protocol/interaction.ts";
import { ERRORS_ONLY } from "../../src/runtime/log.ts";
import { openRuntime } from "../../src/runtime/runtime.ts";
import { readSettings } from "../../src/settings/settings.ts";
import { berth, modelVariables, serve } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obedientModel, obeyChat } from "../support/obedient-model.ts";
import { startOrigin } from "../support/origin.ts";
import { API_KEY, client, startServer } from "../support/server.ts";

const HOUR = 3600_000;
const eventually = (read) => expect.poll(read, { timeout: 30_000 });
const skip = (milliseconds) => vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + milliseconds });
const verify = (secret, { body, headers }) => new Webhook(secret).verify(body, headers);

/** Answers each path with its entry in `statuses`, or 204. /hang gets no answer. */
async function startReceiver(tls = true) {
  const [posts, statuses] = [[], {}];
  const handle = async (request, response) => {
    const { url, headers } = request;
    posts.push({ url, headers, body: await text(request) });
    if (url !== "/hang") response.writeHead(statuses[url] ?? 204, { location: "/elsewhere" }).end();
  };
  const origin = await startOrigin(["hooks.example.test", "dead.example.test"], handle, { tls });
  const at = (path) => posts.filter(({ url }) => url === path);
  const nth = async (path, count) => {
    await eventually(() => at(path)).toHaveLength(count);
    return at(path).at(-1);
  };
  return { ...origin, statuses, at, nth };
}

describe("in one server", () => {
  let server: Awaited<ReturnType<typeof startServer>>;
  let receiver: Awaited<ReturnType<typeof startReceiver>>;
  const uriOf = (path) => `https://hooks.example.test${path}`;
  const register = (path, subscribed_events = ["interaction.completed"]) =>
    server.call("/webhooks", { body: { uri: uriOf(path), subscribed_events } });
  const background = (more = {}) => server.run("hi", { background: true, ...more });
  const failures = () => server.logs.filter(({ message }) => message.startsWith("webhook"));
  beforeEach(async () => {
    receiver = await startReceiver();
    server = await startServer({ egressHosts: receiver.hosts.join(",") });
  });
  afterEach(async () => {
    vi.useRealTimers();
    await receiver.close();
    await server.close();
  });

  test.each([genai2, genai3])("the official SDK drives every route (%#)", async ({ GoogleGenAI }) => {
    const { webhooks, interactions } = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } });
    const made = await webhooks.create({ uri: uriOf("/a"), subscribed_events: ["interaction.completed"] });
    const { id, new_signing_secret: secret } = made;
    const run = await interactions.create({ agent: "berth", input: "hi", environment: "remote", background: true });
    expect(verify(secret, await receiver.nth("/a", 1))).toEqual({
      type: "interaction.completed",
      version: "v1",
      timestamp: expect.any(String),
      data: { id: run.id },
    });

    await webhooks.update(id, { name: "Ops", uri: uriOf("/b"), state: "disabled" });
    expect(await webhooks.get(id)).toMatchObject({ name: "Ops", state: "disabled" });
    const listed = await webhooks.list();
    expect(listed.webhooks).toHaveLength(1);
    expect(JSON.stringify(listed)).not.toContain(secret.slice(6, 20));
    const rotated = await webhooks.rotateSigningSecret(id, {
      revocation_behavior: "revoke_previous_secrets_immediately",
    });
    await webhooks.ping(id);
    const ping = await receiver.nth("/b", 1);
    expect(verify(rotated.secret, ping).type).toBe("webhook.ping");
    expect(() => verify(secret, ping)).toThrow(/signature/);
    await webhooks.delete(id);
    await expect(webhooks.get(id)).rejects.toMatchObject({ status: 404 });
  });

  test("an old secret signs for 24 hours after a rotation, by either path", async () => {
    const { id, new_signing_secret } = await register("/a");
    const rotate = async (path, body) => (await server.call(`/webhooks/${id}${path}`, { body })).secret;
    const second = await rotate(":rotateSigningSecret", {});
    skip(23 * HOUR);
    const third = await rotate("/rotate_secret", { revocation_behavior: "REVOKE_PREVIOUS_SECRETS_AFTER_H24" });
    await background();
    const early = await receiver.nth("/a", 1);
    for (const secret of [new_signing_secret, second, third]) expect(verify(secret, early).version).toBe("v1");
    skip(2 * HOUR);
    await background();
    const late = await receiver.nth("/a", 2);
    for (const secret of [second, third]) expect(verify(secret, late).version).toBe("v1");
    expect(() => verify(new_signing_secret, late)).toThrow(/signature/);
  });

  test("only enabled subscribers hear, only of background runs, and even of one that is deleted at once", async () => {
    await register("/completed");
    await register("/failed", ["interaction.failed", "batch.failed"]);
    const off = await register("/off", ["interaction.failed"]);
    await server.call(`/webhooks/${off.id}`, { method: "PATCH", body: { state: "disabled" } });
    await server.run("hi");
    server.use(
      scriptedModel(() => {
        throw new ModelError("invalid_request", "The model refused.");
      }),
    );
    const { id } = await background();
    const [{ code, message }] = (await server.ended(id)).errors;
    await server.call(`/interactions/${id}`, { method: "DELETE" });
    expect(JSON.parse((await receiver.nth("/failed", 1)).body).data).toEqual({
      id,
      error_code: code,
      error_message: message,
    });
    await sleep(600);
    expect(receiver.requests).toHaveLength(1);
  });

  test("a request's own URIs replace the registered ones, and get a JWT for that URI and body", async () => {
    await register("/registered");
    const webhook_config = { uris: [uriOf("/one"), uriOf("/two")], user_metadata: { headers: { job: 7 }, none: null } };
    const run = await background({ webhook_config });
    expect(run.webhook_config).toEqual(webhook_config);
    const { body, headers } = await receiver.nth("/one", 1);
    expect(JSON.parse(body)).toMatchObject({ data: { id: run.id }, user_metadata: webhook_config.user_metadata });

    const jwks = new URL("/.well-known/jwks.json", server.url);
    const check = (audience) => jwtVerify(headers["webhook-signature"], createRemoteJWKSet(jwks), { audience });
    const { payload, protectedHeader } = await check(uriOf("/one"));
    expect(payload.body_sha256).toBe(createHash("sha256").update(body).digest("hex"));
    const { kid } = protectedHeader;
    const key = { kty: "RSA", n: expect.any(String), e: "AQAB", kid, alg: "RS256", use: "sig" };
    expect(await (await fetch(jwks)).json()).toEqual({ keys: [key] });
    await expect(check(uriOf("/two"))).rejects.toThrow(/aud/);
    await receiver.nth("/two", 1);
    expect(receiver.at("/registered")).toEqual([]);
    skip(301_000);
    await expect(check(uriOf("/one"))).rejects.toThrow(/exp/);
  });

  test("a project that names another's URI gets no token that its receiver accepts", async () => {
    const made = await berth(["keys", "create", "team", "--project", "other", "--data-dir", server.dataDir]);
    const uri = uriOf("/job");
    const audiences = [uri, `urn:berth:other:${uri}`];
    const keys = createRemoteJWKSet(new URL("/.well-known/jwks.json", server.url));
    for (const [index, project] of [server, client(server.url, made.stdout.trim())].entries()) {
      await project.run("hi", { background: true, webhook_config: { uris: [uri] } });
      const token = (await receiver.nth("/job", index + 1)).headers["webhook-signature"];
      await jwtVerify(token, keys, { audience: audiences[index] });
      await expect(jwtVerify(token, keys, { audience: audiences[1 - index] })).rejects.toThrow(/aud/);
    }
    expect((await background({ webhook_config: { uris: [audiences[1]] } })).http).toBe(400);
  });

  test("refuses what could never be delivered", async () => {
    const local = [`http://127.0.0.1:${receiver.port}/`, `http://localhost:${receiver.port}/`];
    for (const uri of [
      "hooks.example.test",
      "ftp://hooks.example.test",
      "https://me:pw@hooks.example.test",
      ...local,
    ]) {
      const registered = await server.call("/webhooks", { body: { uri, subscribed_events: ["interaction.failed"] } });
      const own = await background({ webhook_config: { uris: [uri] } });
      for (const answer of [registered, own])
        expect([answer.http, answer.error.message]).toEqual([400, expect.stringContaining("URI")]);
    }
    expect((await register("/a", ["interaction.started"])).http).toBe(400);
    expect((await server.run("hi", { webhook_config: { uris: [uriOf("/a")] } })).error.message).toContain("background");
  });

  test("retries with one id and growing waits, follows no redirect, and disables after a day", async () => {
    skip(0);
    receiver.statuses["/a"] = 307;
    const { id, new_signing_secret } = await register("/a");
    await background();
    const tried = async (count) => {
      await eventually(failures).toHaveLength(count);
      await sleep(700);
      expect(receiver.at("/a")).toHaveLength(count);
    };
    for (const [wait, count] of [
      [0, 1],
      [2000, 2],
      [2000, 2],
      [2000, 3],
      [23 * HOUR, 4],
    ]) {
      skip(wait);
      await tried(count);
    }
    expect(verify(new_signing_secret, receiver.at("/a").at(-1)).type).toBe("interaction.completed");
    expect((await server.call(`/webhooks/${id}`)).state).toBe("enabled");
    skip(HOUR);
    await tried(5);
    expect((await server.call(`/webhooks/${id}`)).state).toBe("disabled_due_to_failed_deliveries");
    skip(48 * HOUR);
    await tried(5);
    expect(new Set(receiver.requests.map(({ url, headers }) => url + headers["webhook-id"])).size).toBe(1);
  });

  test("receivers that never answer hold up no other", async () => {
    // The wait for an answer never ends, so a delivery that queued behind these would never come.
    const timeout = vi.spyOn(AbortSignal, "timeout").mockImplementation(() => new AbortController().signal);
    onTestFinished(() => timeout.mockRestore());
    for (let count = 0; count < 40; count++) {
      await server.call(`/webhooks/${(await register("/hang")).id}:ping`, { method: "POST" });
    }
    await receiver.nth("/hang", 40);
    await register("/alive");
    await background();
    await receiver.nth("/alive", 1);
    expect(failures()).toEqual([]);
  });
});

test("a waiting delivery and the key survive a kill, and an end that nobody announced is announced later", async () => {
  const [data, mock, receiver] = [dataFolder(), await mockCompatibleServer(obeyChat), await startReceiver(false)];
  const env = { BERTH_DATA_DIR: data.path, BERTH_EGRESS_HOSTS: receiver.hosts.join(","), ...modelVariables(mock) };
  let server = await serve({ env });
  onTestFinished(async () => {
    await server.stop("SIGKILL");
    await Promise.all([mock.close(), receiver.close(), data.remove()]);
  });
  const announcedAt = (path) => ({ background: true, webhook_config: { uris: [`http://hooks.example.test${path}`] } });
  receiver.statuses["/waiting"] = 500;
  await server.run("hi", announcedAt("/waiting"));
  const refused = await receiver.nth("/waiting", 1);
  await server.stop("SIGKILL");

  // A runtime with no background tasks stores a run's end and does nothing more, like a server that dies at that moment.
  const surroundings = { models: ModelCatalogue.of(obedientModel()), log: ERRORS_ONLY, variables: {} };
  const runtime = await openRuntime(readSettings({}, env), surroundings);
  const asked = CreateInteractionSchema.parse({ agent: "berth", input: "hi", ...announcedAt("/ended") });
  const { id } = await runtime.interactions.result(await runtime.interactions.create("default", asked));
  await runtime.interactions.delete("default", id);
  await runtime.close();
  expect(receiver.at("/ended")).toEqual([]);

  const tries = receiver.at("/waiting").length;
  receiver.statuses["/waiting"] = 200;
  server = await serve({ env });
  expect(JSON.parse((await receiver.nth("/ended", 1)).body).data).toEqual({ id });
  expect((await receiver.nth("/waiting", tries + 1)).headers["webhook-id"]).toBe(refused.headers["webhook-id"]);
  const keys = createRemoteJWKSet(new URL("/.well-known/jwks.json", server.url));
  await jwtVerify(refused.headers["webhook-signature"], keys);
});
