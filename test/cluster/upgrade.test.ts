import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import pg from "pg";
import { afterAll, beforeAll, inject, test } from "vitest";
import { packagePath } from "../../src/settings/package-path.ts";
import { checkpointClient } from "../support/checkpoint-suite.ts";
import { berth, spawnBerth } from "../support/cli.ts";
import { installation } from "../support/kubernetes-replicas.ts";
import { startServices } from "../support/kubernetes-services.ts";
import { newBucket } from "../support/s3.ts";
import { API_KEY, client } from "../support/server.ts";

// scripts/cluster-fixture.ts made these files. If a test here fails, mend the code: users have the same data.
const fixture = (name) => readFileSync(packagePath(`test/fixtures/release-0.1/cluster/${name}`));
const made = JSON.parse(String(fixture("made.json")));
const objects = JSON.parse(String(gunzipSync(fixture("bucket.json.gz"))));

let services;
beforeAll(async () => {
  services = await startServices(inject("cluster"));
});
afterAll(() => services?.stop());

/** The database and the bucket as the release left them, with no server yet. */
async function restore(onTestFinished) {
  const bucket = await newBucket(services.s3);
  // The fixture's environments have been idle since their release.
  const old = await installation(services, { more: { BERTH_S3_URL: bucket.url, BERTH_ENVIRONMENT_DAYS: "0" } });
  await services.postgres.restore(old.env.BERTH_DATABASE_URL, gunzipSync(fixture("database.sql.gz")));
  for (const [key, body] of Object.entries(objects)) {
    await bucket.client.send("PUT", key, { body: Buffer.from(body, "base64") });
  }
  const db = new pg.Client(old.env.BERTH_DATABASE_URL);
  await db.connect();
  onTestFinished(() => Promise.all([old.stop(), db.end()]));
  const serve = (more = {}) => ({ env: { ...old.variables(), BERTH_API_KEY: API_KEY, ...more } });
  return { ...old, bucket, serve, rows: async (query) => (await db.query(query)).rows };
}

const ARGS = ["serve", "--port", "0"];

/** Every disk has the files that the release showed, and nothing of the old form is left. */
async function expectFiles(expect, { bucket, rows }, server) {
  const api = client(server.url, made.key);
  const surveys = made.surveys.map(async ({ input, request, answer }) => {
    const { steps } = await api.run(input, request);
    // A note may follow, since the image is not that of the fixture.
    expect(steps.at(-2).result.slice(0, answer.length)).toBe(answer);
  });
  await Promise.all(surveys);
  const { status, steps } = await api.ended(made.unfinished);
  expect([status, steps.at(-2).result]).toEqual(["completed", expect.stringMatching(/^before\n/)]);
  expect((await bucket.keys()).filter((key) => /^berth\/(layers|uses)\//.test(key))).toEqual([]);
  expect(await rows("select to_regclass('disks_0_1') as old")).toEqual([{ old: null }]);
  expect(await rows("select holder from object_links where holder like 'upgrade:%'")).toEqual([]);
}

// These mostly wait for Pods, so they run side by side.

test.concurrent("two replicas that start at once open all that 0.1 stored", async ({ expect, onTestFinished }) => {
  const old = await restore(onTestFinished);
  const replicas = await Promise.all([old.start(), old.start()]);
  const upgraded = replicas.flatMap(({ output }) => output.stderr.match(/"disk":"[^"]+"/g) ?? []);
  expect([upgraded.length, new Set(upgraded).size]).toEqual([4, 4]);
  const api = checkpointClient(client(replicas[0].url, made.key));
  // A later release may add fields.
  for (const [path, shown] of Object.entries(made.shown)) expect(await api.call(path), path).toMatchObject(shown);
  expect((await replicas[0].call("/agents/saved")).http).toBe(404);
  await expectFiles(expect, old, replicas[1]);

  const lastPrompt = () => JSON.stringify(old.mock.requests.at(-1).messages);
  const { id } = await api.run("$ curl -fsS http://report.test/; rm /workspace/notes", made.turn);
  expect(lastPrompt()).toMatch(/Keep notes\..*echo kept >notes.*echo later/s);
  expect(old.origin.requests[0].headers.authorization).toBe(`Bearer ${made.token}`);
  await api.undo(id, 0);
  expect(await api.sh(made.turn.environment, "cat /workspace/notes")).toBe("kept\nlater");

  await api.call(`/triggers/${made.trigger}`, { method: "PATCH", body: { status: "active" } });
  await api.call(`/triggers/${made.trigger}/executions`, { body: {} });
  const executions = async () => (await api.call(`/triggers/${made.trigger}/executions`)).trigger_executions;
  await expect.poll(executions, { timeout: 120_000 }).toMatchObject([{ status: "completed" }]);
  expect(lastPrompt()).toMatch(/Version two\..*"role":"tool"[^}]*kept/s);

  // Once the user has deleted everything, nothing of it stays behind.
  await api.call(`/triggers/${made.trigger}`, { method: "DELETE" });
  await api.call("/agents/saved", { method: "DELETE" });
  for (const { id } of await old.rows("select id from environments")) {
    expect(await api.call(`/environments/${id}`, { method: "DELETE" })).toMatchObject({ http: 200 });
  }
  await expect.poll(() => old.rows("select id from objects")).toEqual([]);
  expect(await old.bucket.keys()).toEqual([]);
});

test.concurrent("an upgrade goes on after kill -9, inside a disk and while it deletes the old layers", async ({
  expect,
  onTestFinished,
}) => {
  const old = await restore(onTestFinished);
  /** A lock on a table holds the upgrade at the moment when it first writes there. */
  async function killAt(table) {
    await old.rows(`begin; lock table ${table} in share mode`);
    const { child, ended } = spawnBerth(ARGS, old.serve());
    onTestFinished(() => void child.kill("SIGKILL"));
    const waiting = `select pid from pg_locks where not granted and relation = '${table}'::regclass`;
    await expect.poll(() => old.rows(waiting), { timeout: 180_000 }).toHaveLength(1);
    child.kill("SIGKILL");
    await ended;
    await old.rows(`select pg_terminate_backend(pid) from (${waiting}) as killed; commit`);
  }
  const first = spawnBerth(ARGS, old.serve());
  onTestFinished(() => void first.child.kill("SIGKILL"));
  await first.printed(/upgrading a disk/);
  const finishedLayers = () => old.rows("select holder from object_links where holder like 'upgrade:%'");
  await expect.poll(finishedLayers, { timeout: 180_000, interval: 10 }).not.toEqual([]);
  first.child.kill("SIGKILL");
  await killAt("disks_0_1");
  await expectFiles(expect, old, await old.start());
});

test.concurrent("nothing is upgraded while a replica of 0.1 runs, and the wrong bucket loses nothing", async ({
  expect,
  onTestFinished,
}) => {
  const old = await restore(onTestFinished);
  await old.rows("set application_name = 'berth'");
  expect(await berth(ARGS, old.serve())).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Berth 0.1 is using this database, from 127.0.0.1. Stop every replica"),
  });
  expect(await old.rows("select to_regclass('objects') as new")).toEqual([{ new: null }]);
  await old.rows("reset application_name");

  const mistaken = await berth(["runs", "list"], old.serve({ BERTH_S3_URL: (await newBucket(services.s3)).url }));
  expect(mistaken).toMatchObject({ code: 0 });
  // The next start finds them as the first did.
  expect(await old.rows("select name from disks_0_1 except select name from disks")).toHaveLength(4);
});
