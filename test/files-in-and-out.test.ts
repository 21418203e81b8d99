import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { berth, modelVariables, spawnBerth } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { withGit } from "./support/git.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { API_KEY, startServer } from "./support/server.ts";

let data: ReturnType<typeof dataFolder>;
let mock: Awaited<ReturnType<typeof mockCompatibleServer>>;
let env: Record<string, string>;
/** The model answers a message that holds "hold" only once this has resolved. */
let gate: Promise<unknown> | undefined;
beforeAll(async () => {
  data = dataFolder();
  mock = await mockCompatibleServer(async (request) => {
    if (JSON.stringify(request.messages.findLast(({ role }) => role === "user")).includes("hold")) await gate;
    return obeyChat(request);
  });
  env = { BERTH_DATA_DIR: data.path, ...modelVariables(mock) };
});
afterAll(() => Promise.all([data.remove(), mock.close()]));

const folder = (files = {}) =>
  fileTree({ "agent/AGENTS.md": "Be brief.", "agent/agent.yaml": "environment:\n  network: disabled", ...files });
const run = (cwd, ...args) => berth(["run", "agent", ...args], { env, cwd });
const read = (...path) => fs.readFileSync(join(...path), "utf8");
const modeOf = (...path) => fs.statSync(join(...path)).mode & 0o777;

function project() {
  const cwd = folder({
    "project/.gitignore": "*.log\nbuild/",
    "project/.env.example": "KEY=",
    "project/kept.log": "",
    "project/script.sh": "#!/bin/sh",
    "project/link": { link: "script.sh" },
  });
  withGit(
    join(cwd, "project"),
    `git init -q; git add -f .; mkdir -p empty build .venv/bin; chmod 700 empty; chmod 640 kept.log; mkfifo pipe
    ln -s /usr/bin/python3 .venv/bin/python; ln -s /tmp temporary; ln -s ../../../far above
    for name in .npmrc .env .pypirc build/a $(seq -f %g.log 30); do echo planted >$name; done`,
  );
  return cwd;
}
const LIST = "cd /workspace/project; find . -mindepth 1 -printf '%P %y %m %l\\n' | sort; grep -rs planted .; true";
const LISTED = `.env.example f 644
.gitignore f 644
.venv d 755
.venv/bin d 755
.venv/bin/python l 777 /usr/bin/python3
above l 777 ../../../far
empty d 700
kept.log f 640
link l 777 script.sh
script.sh f 644
temporary l 777 /tmp`;
const LEFT_OUT = [
  { reason: "credential", count: 3, paths: ["project/.env", "project/.npmrc", "project/.pypirc"] },
  { reason: "ignored", count: 31, paths: expect.arrayContaining(["project/build/"]) },
  { reason: "git", count: 1, paths: ["project/.git/"] },
  { reason: "special", count: 1, paths: ["project/pipe"] },
];
const trimmed = (text) => text.replace(/ +$/gm, "").trim();

test("--file copies a project as it is, without credentials unless they are named, and names what it leaves out", async () => {
  const cwd = project();
  const { stdout, stderr } = await run(cwd, `$ ${LIST}`, "--file", "project", "--json");
  expect(trimmed(JSON.parse(stdout).output_text)).toBe(LISTED);
  expect(JSON.parse(stdout).inputs_left_out).toEqual(LEFT_OUT);
  expect(stderr).toMatch(/3 left out as credentials: .*project\/\.npmrc.*\n.*31 left out as ignored.* and 23 more/);
  const named = await run(cwd, "$ cat /workspace/project/.npmrc", "--file", "project", "--file", "project/.npmrc");
  expect(named.stdout).toBe("planted\n");
});

test("envs push follows the same rules, and envs pull applies modes", async () => {
  const server = await startServer();
  onTestFinished(() => server.close());
  const cwd = project();
  const remote = { BERTH_SERVER: server.url, BERTH_API_KEY: API_KEY, BERTH_DATA_DIR: data.path };
  const envs = (...args) => berth(["envs", ...args], { env: remote, cwd });
  const { id } = await server.call("/environments", { body: {} });
  const sh = async (script) => (await server.run(`$ ${script}`, { environment: id })).answer;
  expect(JSON.parse((await envs("push", id, "project", "--json")).stdout).left_out).toEqual(LEFT_OUT);
  expect(trimmed(await sh(LIST))).toBe(LISTED);
  await envs("push", id, "project/kept.log", "/tmp/alone");
  expect(await sh("stat -c %a /tmp/alone; cd /workspace/project; chmod 755 script.sh; chmod 600 kept.log")).toBe("640");

  const pull = (path, ...flags) => envs("pull", id, `workspace/project/${path}`, "--out", "project", ...flags);
  expect(await pull("script.sh", "--server", server.url)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      `another mode.*\n.*same environment.*--overwrite.\n.*pull --server ${server.url} ${id} workspace/project/script.sh --out`,
    ),
  });
  expect((await pull("script.sh", "--overwrite")).code).toBe(0);
  const { code, stdout, stderr } = await pull("", "--overwrite", "--json");
  expect([code, modeOf(cwd, "project/script.sh"), modeOf(cwd, "project/kept.log")]).toEqual([0, 0o755, 0o600]);
  expect(JSON.parse(stdout).left_out).toEqual([
    { reason: "link", count: 3, paths: ["above", "temporary", ".venv/bin/python"] },
  ]);
  expect(stderr).not.toContain("--overwrite");
});

test("--out brings back the work among packages and caches, and every required file", async () => {
  const cwd = folder({ "agent/workspace/input": "unchanged" });
  const task = `$ cd /workspace; python3 -m venv --without-pip .; mkdir -p .cache node_modules v1 results; git init -q
    $ cd /workspace; for f in lib/mine.py bin/tool .cache/notes node_modules/x.js /var/report.txt v1/a; do echo 1 >$f; done
    $ cd /workspace; chmod 755 bin/tool; ln -s v1 latest; ln -s /workspace/v1/a near; ln -s /etc/passwd far; mkfifo pipe
    $ mkdir -p /app/dep; cd /app; echo '{"name":"dep","version":"1.0.0"}' >dep/package.json; touch dep/{a,b}.js; echo {} >package.json
    $ cd /app; npm install --offline --no-audit --install-links ./dep && echo mine >node_modules/dep/b.js`;
  const required = ["lib/mine.py", "pyvenv.cfg", "input", "latest/a"].flatMap((path) => [
    "--require",
    `/workspace/${path}`,
  ]);
  const { code, stdout, stderr } = await run(cwd, task.replace(/^ +/gm, ""), "--out", "out", "--json", ...required);
  const { written, left_out } = JSON.parse(stdout).files;
  const inWorkspace = [
    ".cache/notes",
    "bin/tool",
    "input",
    "latest/a",
    "lib/mine.py",
    "near",
    "node_modules/x.js",
    "pyvenv.cfg",
    "v1/a",
  ];
  const inApp = [
    "dep/a.js",
    "dep/b.js",
    "dep/package.json",
    "node_modules/dep/b.js",
    "package-lock.json",
    "package.json",
  ];
  expect([code, written.sort()]).toEqual([
    0,
    [...inApp.map((path) => `app/${path}`), "var/report.txt", ...inWorkspace.map((path) => `workspace/${path}`)],
  ]);
  const out = join(cwd, "out/workspace");
  expect([modeOf(out, "bin/tool"), read(out, "near"), fs.readdirSync(join(out, "results"))]).toEqual([
    0o755,
    "1\n",
    [],
  ]);
  expect(Object.fromEntries(left_out.map(({ reason, paths }) => [reason, paths]))).toEqual({
    git: ["workspace/.git/"],
    package: ["workspace/", "app/node_modules/"],
    // On a newer Node, npm has a compile cache too.
    cache: expect.arrayContaining(["root/.npm/"]),
    link: ["workspace/far", "workspace/latest"],
    special: ["workspace/pipe"],
  });
  expect(stderr).toMatch(/\d+ left out as installed packages.*\/app\/node_modules\/.*berth envs pull \w+ PATH/s);
});

test("--continue --out replaces its own output, but not what the user has edited", async () => {
  const cwd = folder();
  await run(cwd, "$ echo 1 | tee /a /b /c", "--out", "out");
  fs.writeFileSync(join(cwd, "out/b"), "x\n");
  const second = await run(cwd, "$ echo 2 | tee /a /b; chmod +x /c", "--continue", "--out", "./out/");
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining("out/b was not saved") });
  expect([read(cwd, "out/a"), read(cwd, "out/b"), modeOf(cwd, "out/c")]).toEqual(["2\n", "x\n", 0o755]);
  expect(fs.readdirSync(join(cwd, "out"))).toEqual(["a", "b", "c"]);
});

test("commands in one conversation take whole turns, and one that is killed holds up nobody", async () => {
  const cwd = folder();
  const start = (...args) => {
    const command = spawnBerth(args, { env, cwd });
    onTestFinished(() => void command.child.kill("SIGKILL"));
    return command;
  };
  const next = (task, ...flags) => start("run", "agent", task, "--continue", ...flags);
  const asked = (text) => expect.poll(() => JSON.stringify(mock.requests.at(-1))).toContain(text);
  let open;
  const close = () => {
    gate = new Promise((resolve) => (open = resolve));
  };
  onTestFinished(() => open());

  const chat = start("chat", "agent");
  chat.child.stdin.write("zero\n");
  await chat.printed(/You said: zero/);
  close();
  const first = next("$ echo hold >/one", "--out", "first");
  await asked("/one");
  const second = next("$ cp /one /two", "--out", "second");
  await second.printed(/Waiting/);
  open();
  expect([(await first.ended).code, (await second.ended).code]).toEqual([0, 0]);
  expect(["first", "second"].map((out) => fs.readdirSync(join(cwd, out)))).toEqual([["one"], ["two"]]);

  close();
  const doomed = next("hold for ever");
  await asked("for ever");
  chat.child.stdin.end("last\n");
  await chat.printed(/Waiting/);
  doomed.child.kill("SIGKILL");
  await once(doomed.child, "exit");
  open();
  const said = /zero \| \$ echo hold >\/one \| \$ cp \/one \/two \| hold for ever.*last/s;
  expect(await chat.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(said) });
});
