import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GoogleGenAI as GenAI2 } from "genai-2";
import { GoogleGenAI as GenAI3 } from "genai-3";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { MAX_LAYERS } from "../src/disks/layer-plan.ts";
import { berth, spawnBerth } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { API_KEY, inline, startServer } from "./support/server.ts";
import { NOTHING, query, stateOf, storedIn } from "./support/stored.ts";

const DAY_MS = 24 * 3_600_000;
let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());
afterEach(() => vi.useRealTimers());

const create = (body = {}, on = server) => on.call("/environments", { body });
const remove = (id) => server.call(`/environments/${id}`, { method: "DELETE" });
const read = async (id, path, on = server) => (await on.send(`/environments/${id}/files/${path}?alt=media`)).text();

test.each([
  ["2", GenAI2],
  ["3", GenAI3],
])("the SDK %s creates, forks, lists, gets and deletes", async (_, GenAI) => {
  const { environments } = new GenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } });
  const network = { allowlist: [{ domain: "api.example.test", transform: { Authorization: "hush" } }] };
  const made = await environments.create({ sources: [inline("a.txt", "12345"), inline("b/c.txt", "678")], network });
  expect(made).toMatchObject({ status: "active", file_count: "2", size_bytes: "8" });
  expect(Date.parse(made.expires) - Date.parse(made.last_accessed)).toBe(7 * DAY_MS);
  const fork = await environments.create({ from_environment: `environments/${made.id}` });
  const listed = await environments.list();
  expect(listed.environments.map(({ id }) => id)).toEqual(expect.arrayContaining([made.id, fork.id]));
  expect(JSON.stringify([made, fork, listed])).not.toContain("hush");
  await environments.delete(made.id);
  await expect(environments.get(made.id)).rejects.toThrow(/no environment/);
  expect(await read(fork.id, "a.txt")).toBe("12345");
});

test("refuses what it does not support", async () => {
  expect(await create({ mode: "self_hosted" })).toMatchObject({
    http: 400,
    error: { message: expect.stringContaining("self_hosted") },
  });
  expect((await server.call("/environments:leaseInteractions", { body: {} })).http).toBe(400);
  expect((await create({ from_environment: "x", sources: [inline("a", "")] })).http).toBe(400);
  expect((await create({ from_environment: "x" })).http).toBe(404);
});

test("a fork keeps the hooks that the agent deleted, and goes its own way", async () => {
  const handler = { type: "command", command: `echo '{"decision":"deny","reason":"no writing"}'` };
  const hooks = { gate: { pre_tool_execution: [{ matcher: "write_file", hooks: [handler] }] } };
  const { id } = await create({ sources: [inline(".agents/hooks.json", JSON.stringify(hooks))] });
  await server.run("$ rm /.agents/hooks.json; echo one > /f", { environment: id });
  const fork = await create({ from_environment: id });
  const run = await server.run('$ echo two > /f\n! write_file {"path":"/g","content":""}', { environment: fork.id });
  expect(JSON.stringify(run.steps)).toContain("no writing");
  expect([await read(id, "f"), await read(fork.id, "f")]).toEqual(["one\n", "two\n"]);
});

test("a long chain of forks is flattened and keeps every file", { timeout: 240_000 }, async () => {
  const { environments } = server.runtime;
  let { id } = await create();
  for (let depth = 0; depth < MAX_LAYERS + 4; depth++) {
    const open = await environments.open({ project: "default", id });
    await (await open.sandbox).write(`/chain/${depth}`, "x");
    await open.release();
    const parent = id;
    ({ id } = await environments.fork("default", parent));
    await remove(parent);
  }
  expect(stateOf(server.dataDir, id).layers.length).toBeLessThanOrEqual(MAX_LAYERS);
  expect((await server.call(`/environments/${id}`)).file_count).toBe(`${MAX_LAYERS + 4}`);
  expect((await server.run("$ ls /chain | wc -l", { environment: id })).answer).toBe(`${MAX_LAYERS + 4}`);
});

test("one that is held, or has a run, cannot be deleted", async () => {
  const { id } = await create();
  await server.runtime.environments.hold("default", id, 'trigger "nightly"');
  expect((await remove(id)).error.message).toContain('held by trigger "nightly"');
  await server.runtime.environments.releaseHold("default", id, 'trigger "nightly"');
  const run = await server.run("$ sleep 60", { environment: id, background: true });
  expect(await remove(id)).toMatchObject({ http: 400, error: { message: expect.stringContaining("in progress") } });
  await server.call(`/interactions/${run.id}/cancel`, { body: {} });
  await server.ended(run.id);
  expect(await remove(id)).toEqual({ http: 200 });
});

test("a lost environment is an error, but can be listed and deleted", async () => {
  const { id } = await server.runtime.environments.resolve("default");
  query(server.dataDir, "delete from disks where name = ?", id);
  for (const path of ["", "/files"]) {
    expect((await server.call(`/environments/${id}${path}`)).error.message).toContain(
      "are missing. Check that BERTH_DATA_DIR",
    );
  }
  expect((await server.call("/environments")).environments.map((each) => each.id)).toContain(id);
  expect(await remove(id)).toEqual({ http: 200 });
});

describe("expiry", () => {
  const daysLater = async (on, days) => {
    const now = Date.now() + days * DAY_MS;
    vi.useFakeTimers({ toFake: ["Date"], now, shouldAdvanceTime: true });
    await on.runtime.environmentResources.expire();
  };

  test("frees idle disks, and spares forks, agents and what is held or open", async ({ onTestFinished }) => {
    const own = await startServer();
    onTestFinished(() => own.close());
    const { environments } = own.runtime;
    const { id } = await create({ sources: [inline("a.txt", "kept")] }, own);
    const [fork, held, busy] = [
      await create({ from_environment: id }, own),
      await create({}, own),
      await create({}, own),
    ];
    await own.call("/agents", { body: { id: "saved", base_agent: "berth", base_environment: id } });
    await environments.hold("default", held.id, "a trigger");
    const open = await environments.open({ project: "default", id: busy.id });
    const status = async (id) => (await own.call(`/environments/${id}`)).status;

    await daysLater(own, 6);
    expect(await status(id)).toBe("active");
    await read(fork.id, "a.txt", own);
    await daysLater(own, 2);
    expect(await Promise.all([id, fork.id, held.id, busy.id].map(status))).toEqual([
      "expired",
      "active",
      "active",
      "active",
    ]);
    expect((await own.run("hi", { environment: id })).error.message).toContain("expired on");
    expect((await create({ from_environment: id }, own)).http).toBe(404);
    expect(await read(fork.id, "a.txt", own)).toBe("kept");
    expect((await own.run("$ cat /a.txt", { agent: "saved" })).answer).toContain("kept");

    await open.release();
    await environments.releaseHold("default", held.id, "a trigger");
    await own.call("/agents/saved", { method: "DELETE" });
    await daysLater(own, 8);
    await expect.poll(() => storedIn(own.dataDir)).toEqual(NOTHING);
  });

  test("with 0 days takes only ownerless disks and abandoned uploads", async ({ onTestFinished }) => {
    const own = await startServer({ environmentDays: 0 });
    onTestFinished(() => own.close());
    const { environments, uploads } = own.runtime;
    const { id } = await create({}, own);
    // What a crash leaves before an environment's row, and before an agent's.
    await environments.loose.create({ project: "default", id: "0".repeat(32) });
    await environments.base("default", id);
    const token = await uploads.start({ project: "default", environment: id, path: "f" });
    await daysLater(own, 0.5);
    expect(storedIn(own.dataDir).disks).toHaveLength(4);
    await daysLater(own, 400);
    expect(storedIn(own.dataDir).disks).toEqual([id]);
    await expect(uploads.continue(token, { finish: true })).rejects.toThrow(/no such upload/);
  });
});

/** Gives a command a terminal of 31 by 91, which becomes 41 by 121 at a NUL in the input. */
const TERMINAL = `
import fcntl, os, pty, struct, sys, termios
size = lambda fd, *cells: fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack("HHHH", *cells, 0, 0))
terminal = []
def output(fd):
    terminal.append(fd)
    return os.read(fd, 4096)
def keys(fd):
    data = os.read(fd, 4096)
    if b"\\0" in data: size(terminal[0], 41, 121)
    return data.replace(b"\\0", b"\\n")
sys.exit(pty.spawn(["sh", "-c", 'stty rows 31 cols 91; exec "$@"', "sh", *sys.argv[1:]], output, keys) >> 8)`;

describe.each(["locally", "with --server"])("berth envs %s", (where) => {
  const [data, work] = [dataFolder(), dataFolder()];
  const variables = () =>
    where === "locally" ? { BERTH_DATA_DIR: data.path } : { BERTH_SERVER: server.url, BERTH_API_KEY: API_KEY };
  const envs = (args, options = {}) => berth(["envs", ...args], { env: variables(), cwd: work.path, ...options });
  let id;
  beforeAll(async () => {
    mkdirSync(join(work.path, "site/sub"), { recursive: true });
    id = (await envs(["create", "--allow", "example.test"])).stdout.trim();
  });
  afterAll(() => Promise.all([data.remove(), work.remove()]));

  test("pushes, lists and pulls files", { timeout: 120_000 }, async () => {
    writeFileSync(join(work.path, "site/sub/a b#?.txt"), "hello");
    writeFileSync(join(work.path, "site/.env"), "KEY=1");
    expect(await envs(["push", id, "site"])).toMatchObject({ code: 0 });
    expect((await envs(["push", id, "site"])).stderr).toContain("Add --overwrite");
    expect((await envs(["push", id, "site/.env", "/tmp"])).stderr).toBe("sent /tmp/.env\n");
    const listing = (await envs(["ls", id, "workspace", "-r"])).stdout;
    expect(listing).toContain("/workspace/site/sub/a b#?.txt");
    expect(listing).not.toContain(".env");
    for (const [path, copy] of [
      [[], "workspace/site/sub/a b#?.txt"],
      [["/workspace/site"], "sub/a b#?.txt"],
      [["workspace/site/sub/a b#?.txt"], "a b#?.txt"],
    ]) {
      expect(await envs(["pull", id, ...path, "--out", "out"])).toMatchObject({
        code: 0,
        stderr: expect.stringContaining("saved"),
      });
      expect(readFileSync(join(work.path, "out", copy), "utf8")).toBe("hello");
    }
    writeFileSync(join(work.path, "out/sub/a b#?.txt"), "mine");
    expect((await envs(["pull", id, "workspace/site", "--out", "out"])).code).toBe(1);
    expect(readFileSync(join(work.path, "out/sub/a b#?.txt"), "utf8")).toBe("mine");
  });

  test("runs a command with its input, outputs, network and exit code", async () => {
    const script = "wc -c; curl -so /dev/null -w '%{http_code}' http://other.test; echo oops >&2; exit 7";
    const result = await envs(["shell", id, "--", "sh", "-c", script], { stdin: "x".repeat(500_000) });
    expect(result).toEqual({ code: 7, stdout: "500000\n403", stderr: "oops\n" });
    expect((await envs(["shell", id, "--", "no-such-program"])).code).toBe(127);
  });

  test("ends the command when it is stopped", async () => {
    const shell = spawnBerth(["envs", "shell", id, "--", "sh", "-c", "echo up; sleep 987"], { env: variables() });
    await shell.printed(/up/);
    shell.child.kill("SIGINT");
    expect((await shell.ended).code).toBe(130);
    expect((await envs(["shell", id, "--", "pgrep", "-x", "sleep"])).stdout).not.toMatch(/\d/);
  });

  test("opens a terminal with job control and a window size", async () => {
    const shell = spawnBerth(["envs", "shell", id], { env: variables(), wrapper: ["python3", "-c", TERMINAL] });
    const type = (keys, pattern) => shell.child.stdin.write(keys) && shell.printed(pattern);
    await shell.printed(/# /);
    await type("stty size\n", /31 91/);
    await type("sh -c 'echo $((40+2))up; exec sleep 100'\n", /42up/);
    await type("\x1a", /Stopped/);
    await type("\0until stty size | grep 41; do sleep .1; done\n", /41 121/);
    shell.child.stdin.write("kill -9 %1; wait -f %1; exit 5\nexit 5\n");
    expect((await shell.ended).code).toBe(5);
  });
});
