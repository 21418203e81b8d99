import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { writeMembers } from "../../src/runtime/data/backup/archive.ts";
import { IS_ROOT, removeTree } from "../../src/sandbox/drivers/local/host/system.ts";
import { openSqlite } from "../../src/store/sqlite.ts";
import { berth, modelVariables, serve, spawnBerth } from "../support/cli.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obeyChat } from "../support/obedient-model.ts";
import { startOrigin, testAuthority } from "../support/origin.ts";
import { shareBaseImages } from "../support/sandbox.ts";
import { API_KEY } from "../support/server.ts";
import { NOTHING, storedIn } from "../support/stored.ts";
import { homeOf, ORDINARY_USER } from "../support/users.ts";

const home = fs.mkdtempSync(join(tmpdir(), "berth-backup-"));
const at = (...names) => join(home, ...names);

const FIRST_TURN = [
  "cd /workspace; echo kept >notes; echo doomed >doomed; mkdir old; touch old/a",
  "head -c 3000000 /dev/urandom >big; truncate -s 1G sparse; ln notes twin; mkfifo pipe",
  `ln -s ${at("host-secret")} link; ln -s ${home} folder-link; ln -s ../etc up`,
  String.raw`touch $'new\nline' $'latin\xe9' 'é' 'back\name' ./-dash; touch -d '2001-02-03 04:05:06.789' notes`,
  "mkdir closed; echo hidden >closed/file; chmod 0 closed/file closed; cp notes tool; chmod 4750 tool",
  "rm /usr/bin/tac /etc/hosts; echo mine >/usr/local/bin/mine",
].join("; ");
/** Deletes from a frozen layer: a file, and a folder that is then made anew. */
const FORK_TURN = "cd /workspace; rm doomed; rm -r old; mkdir old; touch old/b";
const LOOK = [
  // A snapshot keeps times to about a microsecond.
  "cd /workspace; find . -mindepth 1 -printf '%p %y %m %U %.14T@ %l\\n' ! -type d -printf '%p %s %n\\n' | sort | cat -v",
  "cat notes closed/file /usr/local/bin/mine; sha256sum big; ls /usr/bin/tac /etc/hosts 2>&1; true",
].join("; ");

let model;
let api;
let original;
/** The responses to requests for /gate, which the test ends. */
const gates = [];
/** What the original server showed just before the backup. */
let made;

async function start(dataDir, { env, ...options } = {}) {
  const network = { BERTH_EGRESS_HOSTS: api.hosts.join(), NODE_EXTRA_CA_CERTS: at("ca.pem") };
  if (!options.wrapper && !fs.existsSync(join(dataDir, "sandboxes/bases/")))
    shareBaseImages(join(dataDir, "sandboxes"));
  return serve({ env: { BERTH_DATA_DIR: dataDir, ...modelVariables(model), ...network, ...env }, ...options });
}

async function startForTest(...args) {
  const server = await start(...args);
  onTestFinished(() => server.stop());
  return server;
}

async function succeed(args, options?) {
  const result = await berth(args, options);
  expect(result.code, result.stderr).toBe(0);
  return result;
}

/** The conversation goes on in its sandbox, and the fork and the credential are as they were. */
async function expectIntact(server) {
  const { first, fork } = made;
  const turn = { previous_interaction_id: first.id, environment: first.environment_id };
  expect((await server.run("Go on.", turn)).answer).toContain("echo kept >notes");
  expect((await server.run(`$ ${LOOK}`, turn)).answer).toBe(made.firstLook);
  expect((await server.run(`$ ${LOOK}`, { environment: fork.environment_id })).answer).toBe(made.forkLook);
  expect((await server.run("$ ls /workspace/doomed", { agent: "saved" })).answer).toBe("/workspace/doomed");
  api.requests.length = 0;
  expect((await server.run("$ curl -sS https://api.test/ | tee /tmp/new", turn)).answer).toBe("reached");
  expect(api.requests[0].headers.authorization).toBe("Bearer planted-token");
}

beforeAll(async () => {
  fs.chmodSync(home, 0o755);
  fs.writeFileSync(at("ca.pem"), (await testAuthority()).certificate);
  fs.writeFileSync(at("host-secret"), "only-on-the-host");
  model = await mockCompatibleServer(obeyChat);
  api = await startOrigin(["api.test"], ({ url }, response) =>
    url === "/gate" ? gates.push(response) : response.end("reached"),
  );
  original = await start(at("original"));
  await original.call("/credentials", { body: { id: "token", type: "bearer_token", token: "planted-token" } });
  const network = { allowlist: [{ domain: "api.test", credential: "token" }] };
  const first = await original.run(`$ ${FIRST_TURN}`, { environment: { network } });
  await original.call("/agents", {
    body: { id: "saved", base_agent: "berth", base_environment: first.environment_id },
  });
  const fork = await original.run(`$ ${FORK_TURN}`, { agent: "saved" });
  const look = async ({ environment_id }) => (await original.run(`$ ${LOOK}`, { environment: environment_id })).answer;
  made = { first, fork, firstLook: await look(first), forkLook: await look(fork) };
  await succeed(["backup", at("backup.tgz"), "--data-dir", at("original")]);
}, 120_000);

afterAll(async () => {
  await Promise.all([original?.stop(), model.close(), api.close()]);
  await removeTree(home);
});

test("a backup of a running server, restored elsewhere, continues a conversation in its sandbox", async () => {
  expect(made.firstLook).toMatch(/doomed.*old\/a.*tool f 4750.*hidden.*tac': No such file/s);
  expect(made.forkLook).toContain("old/b");
  expect(made.forkLook).not.toMatch(/doomed|old\/a/);

  await succeed(["restore", at("backup.tgz"), "--data-dir", at("far/away")]);
  expect(fs.readdirSync(at("far/away"))).toEqual(["private", "snapshots"]);
  expect(storedIn(at("far/away"))).toMatchObject({ disks: storedIn(at("original")).disks, layers: [] });
  await expectIntact(await startForTest(at("far/away")));
  await expectIntact(original);
}, 120_000);

test("the archive is private, has shared files once, and nothing that a link points to", () => {
  const { mode, size } = fs.statSync(at("backup.tgz"));
  expect(mode & 0o777).toBe(0o600);
  expect(size).toBeGreaterThan(3e6);
  expect(size).toBeLessThan(4e6);
  expect(gunzipSync(fs.readFileSync(at("backup.tgz"))).includes("only-on-the-host")).toBe(false);
  const names = execFileSync("tar", ["-tzf", at("backup.tgz")], { encoding: "utf8" });
  expect(names).toContain("private/encryption-key");
  expect(names).not.toContain("bases");
  expect(names).not.toContain("layers");
  expect([at(), at("original/private")].flatMap((folder) => fs.readdirSync(folder)).join()).not.toContain("partial");
});

test.runIf(IS_ROOT)("a backup moves from root to an ordinary user and back", async () => {
  const user = homeOf(ORDINARY_USER);
  onTestFinished(user.remove);
  const [fromRoot, fromUser] = ["from-root.tgz", "from-user.tgz"].map((name) => join(user.home, name));
  fs.copyFileSync(at("backup.tgz"), fromRoot);
  user.give(fromRoot);

  await succeed(["restore", fromRoot, "--data-dir", user.dataDir], user.options);
  expect(fs.statSync(join(user.dataDir, "private")).uid).not.toBe(0);
  user.shareBases(user.dataDir);
  await expectIntact(await startForTest(user.dataDir, user.options));
  await succeed(["backup", fromUser, "--data-dir", user.dataDir], user.options);
  await succeed(["restore", fromUser, "--data-dir", at("back")]);
  await expectIntact(await startForTest(at("back")));
});

test("a backup waits for no run or shell and ends no daemon, and has each run as of its last checkpoint", async () => {
  const dataDir = at("busy");
  const server = await startForTest(dataDir);
  const { environment_id: idle } = await server.run("$ echo kept >/file; sleep 4242 >/dev/null &");
  const { id: visited } = await server.call("/environments", { body: {} });
  const env = { BERTH_SERVER: server.url, BERTH_API_KEY: API_KEY };
  const shell = spawnBerth(["envs", "shell", visited, "--", "sh", "-c", "echo opened; cat >/typed"], { env });
  const gate = "echo second >>/log; curl -s https://api.test/gate; echo third >>/log";
  const run = await server.run(`$ echo first >>/log\n$ ${gate}`, { background: true });
  await Promise.all([shell.printed(/opened/), expect.poll(() => gates).toHaveLength(1)]);

  await succeed(["backup", at("busy.tgz"), "--data-dir", dataDir]);
  gates.pop().end();
  shell.child.stdin.end("typed");
  expect((await shell.ended).code).toBe(0);
  expect((await server.ended(run.id)).status).toBe("completed");
  expect((await server.run("$ pgrep -a sleep", { environment: idle })).answer).toContain("sleep 4242");

  expect((await succeed(["restore", at("busy.tgz"), "--data-dir", at("calm")])).stdout).toContain("cancelled: 1");
  const restored = await startForTest(at("calm"));
  expect((await restored.ended(run.id)).status).toBe("cancelled");
  const turn = { previous_interaction_id: run.id, environment: run.environment_id };
  expect((await restored.run("$ cat /log", turn)).answer).toBe("first");
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain("intact as of the last checkpoint");
  expect((await restored.run("$ cat /file", { environment: idle })).answer).toBe("kept");
  expect(JSON.stringify(model.requests.at(-1).messages)).toMatch(/ended these background processes.*sleep 4242/);
  await restored.call(`/berth/v1/interactions/${run.id}:undo`, { body: {} });
  expect((await restored.run("$ test -e /log || echo undone", turn)).answer).toBe("undone");
});

test("an environment that is deleted during a backup is whole in it, and its room is freed afterwards", async () => {
  const dataDir = at("shrinking");
  const server = await startForTest(dataDir);
  const { environment_id: environment, answer } = await server.run("$ head -c 30M /dev/urandom | tee /big | sha1sum");
  const backup = spawnBerth(["backup", at("shrinking.tgz"), "--data-dir", dataDir]);
  onTestFinished(() => backup.child.kill("SIGKILL"));
  const written = () =>
    fs
      .readdirSync(home)
      .filter((name) => name.startsWith("shrinking.tgz."))
      .map((name) => Number.parseInt(execFileSync("du", ["-sm", at(name)], { encoding: "utf8" }), 10))[0];
  await expect.poll(written, { interval: 5 }).toBeGreaterThan(2);
  backup.child.kill("SIGSTOP");
  expect(await server.call(`/environments/${environment}`, { method: "DELETE" })).toEqual({ http: 200 });
  backup.child.kill("SIGCONT");
  expect(await backup.ended).toMatchObject({ code: 0, stderr: "" });
  // A server looks once a minute, and at its start.
  await server.stop();
  await startForTest(dataDir);
  await expect.poll(() => storedIn(dataDir)).toEqual(NOTHING);

  await succeed(["restore", at("shrinking.tgz"), "--data-dir", at("whole")]);
  expect((await (await startForTest(at("whole"))).run("$ sha1sum </big", { environment })).answer).toBe(answer);
});

test("a key from BERTH_ENCRYPTION_KEY stays out, and a path too long to unpack spoils nothing else", async () => {
  const env = { BERTH_ENCRYPTION_KEY: "a key of more than thirty-two characters" };
  const server = await startForTest(at("keyed"), { env });
  const deep = "echo near >/near; for i in {1..30}; do d=$(printf %0200d $i); mkdir $d; cd $d; done";
  const { environment_id: environment } = await server.run(`$ ${deep}`);
  const { stdout } = await succeed(["backup", at("keyed.tgz"), "--data-dir", at("keyed")], { env });
  expect(stdout).toContain("Keep BERTH_ENCRYPTION_KEY");
  expect(gunzipSync(fs.readFileSync(at("keyed.tgz"))).includes(env.BERTH_ENCRYPTION_KEY)).toBe(false);

  const restore = ["restore", at("keyed.tgz"), "--data-dir", at("rekeyed")];
  for (const wrong of [{}, { BERTH_ENCRYPTION_KEY: "x".repeat(32) }]) {
    expect((await berth(restore, { env: wrong })).stderr).toContain("Set BERTH_ENCRYPTION_KEY");
  }
  await succeed(restore, { env });
  expect((await (await startForTest(at("rekeyed"), { env })).run("$ cat /near", { environment })).answer).toBe("near");
  expect(JSON.stringify(model.requests.at(-1).messages)).toContain("has over 4000 bytes");
}, 120_000);

test("the time that a backup lay on the shelf expires no environment", async () => {
  const server = await start(at("old"));
  const { environment_id: environment } = await server.run("$ echo kept >/file");
  await server.stop();
  const db = await openSqlite(at("old/private/berth.db"));
  await db
    .updateTable("environments")
    .set({ used_at: Date.now() - 30 * 86_400_000 })
    .execute();
  await db.destroy();
  await succeed(["backup", at("old.tgz"), "--data-dir", at("old")]);
  await succeed(["restore", at("old.tgz"), "--data-dir", at("fresh")]);
  const restored = await startForTest(at("fresh"));
  const { last_accessed } = await restored.call(`/environments/${environment}`);
  expect(Date.parse(last_accessed)).toBeGreaterThan(Date.now() - 86_400_000);
  expect((await restored.run("$ cat /file", { environment })).answer).toBe("kept");
  // Without the restore, the same data does expire.
  const unrestored = await startForTest(at("old"));
  const status = async () => (await unrestored.call(`/environments/${environment}`)).status;
  await expect.poll(status, { timeout: 10_000 }).toBe("expired");
}, 120_000);

describe("a restore leaves nothing behind when the archive is", () => {
  const flipped = (bytes, position) => bytes.with(position, bytes.at(position) ^ 1);
  const newer = () => buffer(writeMembers([{ name: "backup.json", bytes: [Buffer.from('{"format":3}')] }]));
  test.each([
    ["cut in half", (bytes) => bytes.subarray(0, bytes.length >> 1), "cut short"],
    ["cut by one byte", (bytes) => bytes.subarray(0, -1), "cut short"],
    ["damaged in a file", (bytes) => flipped(bytes, bytes.length >> 1), "damaged"],
    ["damaged near its start", (bytes) => flipped(bytes, 600), "damaged"],
    ["empty", () => "", "not a backup"],
    ["another tar", () => execFileSync("tar", ["-cz", "-C", home, "ca.pem"]), "not a backup"],
    ["newer", async () => gzipSync(await newer()), "Upgrade Berth"],
  ])("%s", async (_, spoil, message) => {
    fs.writeFileSync(at("bad.tgz"), await spoil(fs.readFileSync(at("backup.tgz"))));
    const { code, stderr } = await berth(["restore", at("bad.tgz"), "--data-dir", at("never")]);
    expect(stderr).toContain(message);
    expect(code).not.toBe(0);
    expect(fs.existsSync(at("never"))).toBe(false);
  });
});

test("nothing that exists is overwritten, and a restore that was killed is not served", async () => {
  const errorOf = async (...args) => (await berth(args)).stderr;
  expect(await errorOf("restore", at("backup.tgz"), "--data-dir", at("original"))).toContain("is not empty");
  expect(await errorOf("backup", at("backup.tgz"), "--data-dir", at("original"))).toContain("exists already");
  expect(await errorOf("backup", at("none/backup.tgz"), "--data-dir", at("original"))).toContain("no folder");
  expect(await errorOf("backup", at("none.tgz"), "--data-dir", at("typo"))).toContain("holds no data");
  const onPostgres = { BERTH_DATA_DIR: at("original"), BERTH_DATABASE_URL: "postgres://127.0.0.1:1/berth" };
  for (const command of ["backup", "restore"]) {
    expect((await berth([command, at("none.tgz")], { env: onPostgres })).stderr).toContain("holds only SQLite");
  }
  expect(await errorOf("restore", at("none.tgz"), "--data-dir", at("typo"))).toContain("no such file");
  expect(fs.existsSync(at("typo"))).toBe(false);
  expect((await original.call("/credentials/token")).id).toBe("token");

  fs.mkdirSync(at("killed/restoring"), { recursive: true });
  expect(await errorOf("serve", "--port", "0", "--data-dir", at("killed"))).toContain("has not ended");
});
