import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { berth, modelVariables, serve, spawnBerth } from "../support/cli.ts";
import { fileTree } from "../support/file-tree.ts";
import { TWO_DAYS_LATER } from "../support/host.ts";
import { loopDisk } from "../support/loop-disk.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obeyChat } from "../support/obedient-model.ts";
import { startOrigin } from "../support/origin.ts";
import { shareBaseImages } from "../support/sandbox.ts";
import { API_KEY, client, inline } from "../support/server.ts";
import { NOTHING, stateOf, storedIn } from "../support/stored.ts";

const SEED = Number(process.env.POWER_CUT_SEED ?? 1);
/** The database itself holds a small file, and a large one is a blob. */
const linesOf = (name) => (/[02468]$/.test(name) ? 20_000 : 200);
const contentOf = (name) => `${name}\n`.repeat(linesOf(name));

/** A real power cut also changes the boot's id, which no test can. */
function changeBootId(layers) {
  for (const layer of existsSync(layers) ? readdirSync(layers) : []) {
    const marks = readdirSync(join(layers, layer)).filter((name) => name.startsWith("boot-"));
    for (const mark of marks) renameSync(join(layers, layer, mark), join(layers, layer, "boot-earlier"));
  }
}

async function setUp({ sharesBase = true, more = {} } = {}) {
  const disk = loopDisk(2048);
  const model = await mockCompatibleServer(obeyChat);
  const env = { BERTH_DATA_DIR: join(disk.path, "data"), ...modelVariables(model), ...more };
  if (sharesBase) shareBaseImages(join(env.BERTH_DATA_DIR, "sandboxes"));
  let server;
  onTestFinished(async () => {
    await Promise.all([server?.stop("SIGKILL"), model.close()]);
    await disk.remove();
  });
  async function cut() {
    await disk.cutPower();
    await server?.stop("SIGKILL");
    await disk.restorePower();
    changeBootId(join(env.BERTH_DATA_DIR, "sandboxes/layers"));
  }
  return { disk, env, model, cut, start: async (more?) => (server = await serve({ env: { ...env, ...more } })) };
}

function succeeded(answer) {
  if (answer.http !== 200 || answer.status === "failed") throw new Error(JSON.stringify(answer));
  return answer;
}

const create = async ({ call }, body = {}) => succeeded(await call("/environments", { body })).id;
const upload = (id, name) => `/upload/v1beta/environments/${id}/files/${name}`;
const hasFile = (id, name) => async (server) =>
  expect(await (await server.send(`/environments/${id}/files/${name}?alt=media`)).text()).toBe(contentOf(name));
const write = (name, path = name) => `$ yes ${name} | head -${linesOf(name)} >/${path}`;
const undo = async ({ call }, id, step) =>
  succeeded(await call(`/berth/v1/interactions/${id}:undo`, { body: { step } }));

/** Each does something as a client. Once that is acknowledged, it gives the check that it has lasted. */
const ACTIONS = {
  async environment(server, name) {
    return hasFile(await create(server, { sources: [inline(name, contentOf(name))] }), name);
  },
  async upload(server, name) {
    const id = await create(server);
    succeeded(await server.call(upload(id, name), { method: "PUT", body: contentOf(name) }));
    return hasFile(id, name);
  },
  async run(server, name) {
    const { id, environment_id } = succeeded(await server.run(write(name)));
    return async (next) => {
      expect((await next.call(`/interactions/${id}`)).status).toBe("completed");
      await hasFile(environment_id, name)(next);
    };
  },
  async checkpoints(server, name) {
    const { id, environment_id } = succeeded(await server.run(`${write(name)}\n$ rm /${name}`));
    return async (next) => {
      const { checkpoints } = await next.call(`/berth/v1/interactions/${id}/checkpoints`);
      expect(checkpoints.flatMap(({ changes }) => changes.map(({ change }) => change))).toEqual(["added", "deleted"]);
      await undo(next, id, 1);
      await hasFile(environment_id, name)(next);
    };
  },
  async undo(server, name) {
    const { id, environment_id } = succeeded(await server.run(`${write(name)}\n${write("spoilt", name)}`));
    await undo(server, id, 1);
    return hasFile(environment_id, name);
  },
  async agent(server, id) {
    const base_environment = succeeded(await server.run(write(id))).environment_id;
    succeeded(await server.call("/agents", { body: { id, base_agent: "berth", base_environment } }));
    return async (next) => hasFile(succeeded(await next.run("hi", { agent: id })).environment_id, id)(next);
  },
  async fork(server, name) {
    const from_environment = succeeded(await server.run(write(name))).environment_id;
    return hasFile(await create(server, { from_environment }), name);
  },
  async background(server, name) {
    const environment = { sources: [inline(name, contentOf(name))] };
    const { id, environment_id } = succeeded(await server.run("$ sleep 0.2", { background: true, environment }));
    await sleep(100);
    return async (next) => {
      expect((await next.call(`/interactions/${id}`)).http).toBe(200);
      await next.call(`/interactions/${id}/cancel`, { method: "POST" });
      await hasFile(environment_id, name)(next);
    };
  },
  async credential({ call }, id) {
    succeeded(await call("/credentials", { body: { id, type: "bearer_token", token: "a-secret-token" } }));
    await sleep(100);
    return async (next) => expect((await next.call(`/credentials/${id}`)).http).toBe(200);
  },
};

test("power cuts at seeded moments under load lose nothing that was acknowledged", async () => {
  // The base image is on the disk too, and is built just before the first cut.
  const { start, cut } = await setUp({ sharesBase: false });
  const checks = [];
  let server = await start();
  for (const [round, delay] of fc.sample(fc.noBias(fc.nat(700)), { seed: SEED, numRuns: 4 }).entries()) {
    const before = checks.length;
    const act = async (kind, count) => checks.push(await ACTIONS[kind](server, `${kind}-${round}-${count}`));
    const kinds = Object.keys(ACTIONS);
    // However slow the machine is, one of each kind is acknowledged before each cut.
    await Promise.all(kinds.map((kind) => act(kind, 0)));
    const load = Promise.allSettled(
      kinds.map(async (kind) => {
        for (let count = 1; ; count++) await act(kind, count);
      }),
    );
    await sleep(delay);
    await cut();
    await load;
    server = await start();
    for (const check of checks.slice(before)) await check(server);
  }
  for (const check of checks.slice(0, Object.keys(ACTIONS).length)) await check(server);
}, 600_000);

// Under load, one client's flush saves what another forgot to flush.
test("a power cut straight after a lone acknowledgement loses nothing", async () => {
  const { start, cut } = await setUp();
  let server = await start();
  for (const [kind, act] of Object.entries(ACTIONS)) {
    const check = await act(server, `${kind}-alone-0`);
    await cut();
    server = await start();
    await check(server);
  }

  const id = await create(server);
  const begun = await server.send(`${upload(id, "resumed")}?uploadType=resumable`, { method: "PUT" });
  const path = begun.headers.get("location").replace(server.url, "");
  const chunk = (range, body) => fetch(server.url + path, { method: "PUT", headers: { "content-range": range }, body });
  await chunk("bytes 0-2/*", "abc");
  await cut();
  server = await start();
  await chunk("bytes 3-5/6", "def");
  expect(await (await server.send(`/environments/${id}/files/resumed?alt=media`)).text()).toBe("abcdef");
}, 600_000);

test("a large layer that was flushed is used again, and a power cut leaks no file for good", async () => {
  const { start, cut, env } = await setUp();
  const dataDir = env.BERTH_DATA_DIR;
  const first = await start();
  const { environment_id, answer } = await first.run("$ head -c 3M /dev/urandom | tee /big | sha1sum");
  const environment = await create(first, { from_environment: environment_id });
  await first.call(`/environments/${environment_id}`, { method: "DELETE" });
  const flushed = () =>
    storedIn(dataDir).layers.filter((id) => existsSync(join(dataDir, "sandboxes/layers", id, "flushed")));
  await expect.poll(flushed).toHaveLength(1);
  const [layer] = flushed();
  const { blobs } = storedIn(dataDir);
  const endless = new ReadableStream({ start: (stream) => stream.enqueue(randomBytes(8 * 2 ** 20)) });
  const headers = { "x-goog-api-key": API_KEY };
  fetch(first.url + upload(environment, "cut"), { method: "PUT", headers, body: endless, duplex: "half" }).catch(
    () => {},
  );
  await expect.poll(() => storedIn(dataDir).blobs).toBe(blobs + 8);
  await cut();

  const second = await start();
  expect((await second.run("$ sha1sum </big", { environment })).answer).toBe(answer);
  expect(stateOf(dataDir, environment).layers).toMatchObject([{ id: layer }]);
  await second.call(`/environments/${environment}`, { method: "DELETE" });
  await second.stop();
  await start(TWO_DAYS_LATER);
  await expect.poll(() => storedIn(dataDir)).toEqual(NOTHING);
});

test("a call that was under way is not sent again, and spoils no file of an earlier run", async () => {
  const origin = await startOrigin(["pay.test"], (_, response) => response.end(), { tls: false });
  onTestFinished(origin.close);
  const { start, cut } = await setUp({ more: { BERTH_EGRESS_HOSTS: origin.hosts.join() } });
  const first = await start();
  const environment = await create(first, { from_environment: (await first.run(write("old"))).environment_id });
  // The change of mode copies the file out of its frozen layer.
  const task = "$ chmod 600 /old; curl -s http://pay.test/; sleep 600";
  const { id } = await first.run(task, { background: true, environment });
  await expect.poll(() => origin.requests).toHaveLength(1);
  // This commits the filesystem's journal, and so the copy's name, but not its content.
  await create(first);
  await cut();

  const second = await start();
  expect(JSON.stringify((await second.ended(id)).steps)).toContain("interrupted during this call");
  expect((await second.events(id)).map(({ message }) => message).join()).toContain("intact as of the last checkpoint");
  expect(origin.requests).toHaveLength(1);
  await hasFile(environment, "old")(second);
});

test("what a command has printed as done lasts", async () => {
  const { disk, start, cut, env } = await setUp();
  const key = (await berth(["keys", "create", "ci"], { env })).stdout.trim();
  await cut();
  const run = spawnBerth(["run", fileTree({ "AGENTS.md": "Obey." }), write("notes-0")], { env });
  const [, environment] = await run.printed(/completed, .* environment (\w+)/);
  await Promise.all([cut(), run.ended]);
  const backup = join(disk.path, "backup.tgz");
  expect((await berth(["backup", backup], { env })).code).toBe(0);
  await cut();
  const copy = join(disk.path, "copy");
  expect((await berth(["restore", backup, "--data-dir", copy])).code).toBe(0);
  await cut();
  const original = await start();
  await hasFile(environment, "notes-0")(client(original.url, key));
  await original.stop();
  shareBaseImages(join(copy, "sandboxes"));
  await hasFile(environment, "notes-0")(client((await start({ BERTH_DATA_DIR: copy })).url, key));
});
