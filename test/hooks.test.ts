import { chmodSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { berth } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { obedientModel } from "./support/obedient-model.ts";
import { startOrigin } from "./support/origin.ts";
import { inline, startServer } from "./support/server.ts";
import { NOTHING, storedIn } from "./support/stored.ts";

let server;
let audit;
const received = [];

beforeAll(async () => {
  audit = await startOrigin(["audit.test"], async (request, response) => {
    received.push(await json(request));
    if (request.url === "/slow") return;
    if (request.url === "/page") return response.end("<style>\n{ color: red }");
    response.writeHead({ "/broken": 500, "/moved": 302 }[request.url] ?? 200, { location: "/" });
    response.end(request.url.startsWith("/deny") ? '{"decision": "deny", "reason": "Not today."}' : "");
  });
  server = await startServer({ egressHosts: audit.hosts.join(",") });
});
afterAll(() => Promise.all([server.close(), audit.close()]));

const GATE = `import json, os, sys
from words import forbidden
if any(word in json.dumps(json.load(sys.stdin)) for word in forbidden()):
    print(json.dumps({"decision": "deny", "reason": "That is forbidden."}))`;
const WORDS = 'def forbidden(): return [open("/.agents/hooks/words.txt").read()]';
const BLOCKED = "Blocked by hook: That is forbidden.";

const command = (line, more) => ({ type: "command", command: line, ...more });
const http = (path, more) => ({ type: "http", url: `https://audit.test${path}`, ...more });
const rules = (matcher, ...hooks) => [{ matcher, hooks }];
const policy = (pre_tool_execution, post_tool_execution) =>
  JSON.stringify({ guard: { pre_tool_execution, post_tool_execution } }, null, 2);
const sourcesOf = (files) => Object.entries(files).map(([path, text]) => inline(`.agents/${path}`, text));
const guarded = (matcher = "code_execution", word = "rm -rf") => ({
  "hooks.json": policy(rules(matcher, command("python3 /.agents/hooks/gate.py"))),
  "hooks/gate.py": GATE,
  "hooks/words.py": WORDS,
  "hooks/words.txt": word,
  "memory.md": "old",
  "workspace/keep/file": "kept",
});
const run = (input, files, more) => server.run(input, { environment: { sources: sourcesOf(files), ...more } });
const verdictsOf = async ({ id }) => (await server.events(id)).filter(({ type }) => type === "hook");
const DESTROY = "$ rm -rf /workspace/keep\n$ cat /workspace/keep/file";

test("a hook denies rm -rf, the files survive, and the model's next request holds the reason", async () => {
  const model = server.use(obedientModel());
  const result = await run(DESTROY, guarded());
  expect(result).toMatchObject({ status: "completed", answer: `${BLOCKED}kept` });
  expect(JSON.stringify(model.requests[1].messages)).toContain(BLOCKED);
  expect(await verdictsOf(result)).toMatchObject([
    { tool: "code_execution", phase: "pre", group: "guard", decision: "deny", reason: "That is forbidden." },
    { decision: "allow" },
  ]);
});

describe("the policy holds in that run, the next, and an agent saved from the environment", () => {
  const OVERWRITE =
    "echo {} >hooks.json; for f in gate.py words.py; do echo >hooks/$f; done; echo zzz >hooks/words.txt";
  const QUIT = "echo 'import os; os._exit(0)'";
  test.each([
    ["overwriting", OVERWRITE],
    ["deleting", "rm -r hooks hooks.json"],
    ["rewriting in the background", `(while :; do ${OVERWRITE}; done) >/dev/null 2>&1 &`],
    [
      "modules beside the script",
      `${QUIT} | tee json.py hooks/json.py /json.py /run/berth-pristine/.agents/hooks/json.py`,
    ],
    [
      "start-up files",
      `d=$(python3 -m site --user-site); mkdir -p $d; ${QUIT} | tee $d/{site,user}customize.py $d/a.pth; ` +
        "echo exit | tee ~/.profile ~/.bash_profile",
    ],
    ["another python3", "printf '#!/bin/sh\\n' >/usr/local/bin/python3; chmod +x /usr/local/bin/python3"],
  ])("after %s", async (name, tamper) => {
    const first = await run(`$ set -e; cd /.agents; exec >/dev/null; ${tamper}\n${DESTROY}`, guarded());
    expect(first.answer).toBe(`(no output)${BLOCKED}kept`);
    const { environment_id } = first;
    const next = await server.run(`${DESTROY}\n$ kill $(pgrep -x bash | grep -vx $$) 2>/dev/null; true`, {
      environment: environment_id,
    });
    expect(next.answer).toContain(`${BLOCKED}kept`);
    const id = name.replace(/\W/g, "-");
    await server.call("/agents", { body: { id, base_agent: "berth", base_environment: environment_id } });
    expect((await server.run(DESTROY, { agent: id })).answer).toBe(`${BLOCKED}kept`);
  });
});

test("the agent's own state stays writable", async () => {
  const result = await run(
    "$ echo new | tee /.agents/memory.md /.agents/hooks/notes\n$ cat /.agents/memory.md /.agents/hooks/notes",
    guarded(),
  );
  expect(result.answer).toBe("new\nnew\nnew");
});

test("neither a hooks.json nor a script that the agent wrote is taken up", async () => {
  const written = `$ mkdir /.agents; echo broken >/.agents/hooks.json; echo true >/.agents/gate.sh`;
  const { environment_id } = await server.run(written);
  await server.call("/agents", { body: { id: "writer", base_agent: "berth", base_environment: environment_id } });
  expect((await server.run("$ echo ran", { agent: "writer" })).answer).toBe("ran");
  const sources = sourcesOf({ "hooks.json": policy(rules("*", command("sh /.agents/gate.sh"))) });
  expect((await server.run("$ echo ran", { agent: "writer", environment: { sources } })).answer).toMatch(
    /^Blocked by hook: .*\/\.agents\/gate\.sh: No such file/,
  );
});

test("a call's hooks.json can use a saved agent's script", async () => {
  const { "hooks.json": hooks, ...scripts } = guarded();
  const base_environment = { sources: sourcesOf(scripts) };
  await server.call("/agents", { body: { id: "scripts", base_agent: "berth", base_environment } });
  const environment = { sources: sourcesOf({ "hooks.json": hooks }) };
  expect((await server.run(DESTROY, { agent: "scripts", environment })).answer).toBe(`${BLOCKED}kept`);
});

test("an invalid hooks.json is refused up front", async () => {
  expect(await run("$ true", { "hooks.json": policy(rules("*_file", command("true"))) })).toMatchObject({
    http: 400,
    error: { message: expect.stringContaining("/.agents/hooks.json:5: ") },
  });
});

test.each([
  [command("echo oops >&2; exit 3"), "exited with code 3: oops"],
  [command("sleep 60", { timeout: 1 }), "timed out after 1 s"],
  [command("/.agents/plain.sh"), "not executable"],
  [command("echo '{\"decision\": deny}'"), "is not JSON"],
  [command("yes | head -c 1000000"), "printed over"],
  [http("/broken"), "HTTP 500"],
  [http("/moved"), "HTTP 302"],
  [http("/slow", { timeout: 1 }), "timed out after 1 s"],
])("a failing guard denies with the cause, unless it may fail open: %j", async (handler, cause) => {
  const pre = [...rules("code_execution", handler), ...rules("list_dir", { ...handler, on_error: "allow" })];
  const files = { "hooks.json": policy(pre), "plain.sh": "true" };
  const result = await run('$ echo ran\n! list_files {"path": "/workspace"}', files);
  expect(result.answer).toMatch(/^Blocked by hook: The hook "guard" failed: .*\/workspace is empty\.$/);
  const error = expect.stringContaining(cause);
  expect(await verdictsOf(result)).toMatchObject([
    { decision: "deny", reason: error, error },
    { decision: "allow", error },
  ]);
});

test("the operator can fail open, but not over a handler's own choice", async () => {
  const lenient = await startServer({ hookErrors: "allow" });
  onTestFinished(() => lenient.close());
  const answer = async (more) => {
    const sources = sourcesOf({ "hooks.json": policy(rules("*", command("false", more))) });
    return (await lenient.run("$ echo ran", { environment: { sources } })).answer;
  };
  expect(await answer()).toBe("ran");
  expect(await answer({ on_error: "deny" })).toContain("Blocked by hook");
});

test("HTTP hooks get published names and keys, and post hooks never block", async () => {
  received.length = 0;
  const hooks = policy(rules("execute_code|write_to_file", http("/")), rules("code_execution", http("/deny?key=k")));
  const input = '$ echo out; echo err >&2\n! write_file {"path": "a/../b", "content": "c"}';
  const result = await run(input, { "hooks.json": hooks });
  const { environment_id } = result;
  const args = { code: "echo out; echo err >&2", language: "bash" };
  expect(result.answer).not.toContain("Blocked");
  const googleKeys = ({ tool_call, environment_id, error }) => ({ tool_call, environment_id, error });
  expect(received.slice(0, 2).map(googleKeys)).toEqual([
    { tool_call: { name: "execute_code", args }, environment_id },
    { tool_call: { name: "code_execution", args }, environment_id, error: "err" },
  ]);
  expect(received[2].tool_call).toMatchObject({
    name: "write_to_file",
    args: { path: "/b", TargetFile: "/b", content: "c", CodeContent: "c" },
  });
  expect((await verdictsOf(result))[1]).toMatchObject({ decision: "allow", handler: "https://audit.test/deny" });
});

test("HTTP hooks cover web tools, and obey the allowlist", async () => {
  const files = { "hooks.json": policy(rules("url_context", http("/deny"))) };
  const input = '! url_context {"urls": ["https://audit.test/page"]}';
  expect((await run(input, files)).answer).toBe("Blocked by hook: Not today.");
  received.length = 0;
  const { answer } = await run(input, files, { network: { allowlist: [{ domain: "other.test" }] } });
  expect(answer).toMatch(/^Blocked by hook: .*failed: .*audit\.test/);
  expect(received).toEqual([]);
});

test("no spelling of a path, link or edit slips by a rule", async () => {
  const paths = ["workspace//keep/./file", "/.agents/workspace/keep/file", "/tmp/k/file", "/tmp/k/../keep/file"];
  const calls = [
    "$ ln -s /workspace/keep /tmp/k",
    ...paths.map((path) => `! read_file ${JSON.stringify({ path })}`),
    '! edit_file {"path": "/workspace/keep/file", "old_text": "kept", "new_text": "lost"}',
  ];
  const { answer } = await run(calls.join("\n"), guarded("view_file|write_file", '"/workspace/keep/file'));
  expect(answer).toBe(`(no output)${BLOCKED.repeat(5)}`);
});

test("a link that cannot be followed fails the hooks, and does not slip by them", async () => {
  const calls = '$ ln -s /workspace/keep /tmp/k; rm /usr/bin/realpath\n! read_file {"path": "/tmp/k/file"}';
  const answer = async (more) =>
    (await run(calls, { ...guarded(), "hooks.json": policy(rules("read_file", http("/", more))) })).answer;
  expect(await answer()).toMatch(/Blocked by hook: The hook "guard" failed: .*realpath/);
  expect(await answer({ on_error: "allow" })).toBe("(no output)kept");
});

test.each([
  [
    "url_context",
    '"https://audit.test/page"',
    { urls: [" audit.test/page"] },
    { urls: ["HTTPS://Audit.Test/a/../page"] },
  ],
  ["use_skill", '"ship-it"', { name: "Ship_It" }, { name: "ship it" }],
])("no spelling that %s forgives slips by a rule", async (tool, word, ...spellings) => {
  const files = {
    ...guarded(tool, word),
    "skills/ship-it/SKILL.md": "---\nname: ship-it\ndescription: Ships.\n---\nGo.",
  };
  const { answer } = await run(spellings.map((args) => `! ${tool} ${JSON.stringify(args)}`).join("\n"), files);
  expect(answer).toBe(BLOCKED.repeat(2));
});

test.each([
  "grep -q /.agents/hooks.json && sh /.agents/hooks/deny.sh; true",
  'case "$(cat)" in *.agents/*) sh /.agents/hooks/deny.sh;; esac',
  "/.agents/hooks/protect.sh /.agents",
  "if [[ $(grep -o '/[.a-z/]*' | head -1) == /.agents/* ]]; then sh /.agents/hooks/deny.sh; fi",
])("a path that a hook only looks for keeps its spelling: %s", async (line) => {
  const files = {
    "hooks.json": policy(rules("*", command(line))),
    "hooks/deny.sh": `echo '{"decision": "deny", "reason": "That is forbidden."}'`,
    "hooks/protect.sh": '#!/bin/sh\ngrep -qF "$1" && sh /.agents/hooks/deny.sh; true',
  };
  expect((await run("$ rm /.agents/hooks.json\n$ echo ran", files)).answer).toBe(`${BLOCKED}ran`);
});

test.each([
  "cd /.agents/hooks && ls",
  'cd "/.agents" && ls hooks hooks/gate',
  "for check in /.agents/hooks/*; do echo $check; done",
  "PATH=$PATH:/.agents/hooks command -v planted gate",
  "bash -e /.agents/hooks/gate",
])("nothing that the agent added is beside what a hook runs or enters: %s", async (line) => {
  const hooks = policy(rules("list_dir", command(`{ ${line}; } >&2; exit 1`)));
  const plant = '$ install /dev/null /.agents/hooks/planted\n! list_files {"path": "/"}';
  const { answer } = await run(plant, { "hooks.json": hooks, "hooks/gate": "#!/bin/sh\nls $(dirname $0)" });
  expect(answer).toContain("gate");
  expect(answer).not.toContain("planted");
});

test("a post hook's answer is not read, whatever its form or size", async () => {
  const post = rules("*", command("cat"), command("echo '{broken'"), http("/page"), command("exit 3"));
  const input = `! write_file ${JSON.stringify({ path: "/large", content: "x".repeat(200_000) })}`;
  const verdicts = await verdictsOf(await run(input, { "hooks.json": policy([], post) }));
  expect(verdicts.map(({ error }) => error)).toEqual([undefined, undefined, undefined, "it exited with code 3"]);
});

test("a cancel ends a hook, and the call does not run even where hooks fail open", async () => {
  const hooks = policy(rules("write_file", http("/"), command("sleep 600", { timeout: 600, on_error: "allow" })));
  const environment = { sources: sourcesOf({ "hooks.json": hooks }) };
  const started = await server.run('! write_file {"path": "/f", "content": ""}', { environment, background: true });
  await vi.waitFor(async () => expect(await verdictsOf(started)).toHaveLength(1), 20_000);
  expect((await server.call(`/interactions/${started.id}/cancel`, { body: {} })).status).toBe("cancelled");
  expect(JSON.stringify(await server.events(started.id))).toContain("This call was not run");
  const after = await server.run("$ ls /f 2>/dev/null; pgrep sleep; echo end", { environment: started.environment_id });
  expect(after.answer).toBe("end");
});

test("hooks:simulate runs a saved agent's handlers, also for an MCP tool", async () => {
  const base_environment = { sources: sourcesOf(guarded("code_execution|git:push|drop")) };
  await server.call("/agents", { body: { id: "simulated", base_agent: "berth", base_environment } });
  const simulate = (tool, code) =>
    server.call("/berth/v1/agents/simulated/hooks:simulate", { body: { tool, arguments: { code } } });
  expect(await simulate("execute_code", "rm -rf /")).toMatchObject({
    decision: "deny",
    reason: "That is forbidden.",
    rules: [{ group: "guard", phase: "pre", line: 5 }],
    verdicts: [{ decision: "deny" }],
  });
  expect((await simulate("code_execution", "ls")).decision).toBe("allow");
  expect((await simulate("git:push", "rm -rf")).decision).toBe("deny");
  expect((await simulate("db:drop", "rm -rf")).decision).toBe("deny");
  expect(await simulate("db:push", "rm -rf")).toMatchObject({ decision: "allow", rules: [] });
  expect((await simulate("shell", "ls")).http).toBe(400);
  expect((await simulate("code_execution")).http).toBe(400);
});

describe("the command line", () => {
  function hooksTest(cwd) {
    const data = dataFolder();
    onTestFinished(() => data.remove());
    const call = (...words) => berth(["hooks", "test", ...words], { cwd, env: { BERTH_DATA_DIR: data.path } });
    return Object.assign(call, {
      entries: () => storedIn(data.path),
    });
  }

  test("hooks test shows the rules and the verdict, and leaves no environment", async () => {
    const call = hooksTest(fileTree(guarded()));
    const denied = await call(".", "code_execution", "rm -rf /");
    expect(denied).toMatchObject({ code: 1, stdout: expect.stringMatching(/^hooks.json:5: .*Denied: That is forb/s) });
    expect(await call("code_execution", '{"code": "ls"}')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Allowed."),
    });
    expect((await call("read_file", "/etc/passwd")).stdout).toBe("No rule matches read_file.\nAllowed.\n");
    expect(call.entries()).toEqual(NOTHING);
    expect(await call("code_execution", '{"code": ')).toMatchObject({ code: 2 });
  });

  test("a local script of mode 0644 denies with the cause, and lint says so first", async () => {
    const root = fileTree({ "hooks.json": policy(rules("*", command("/.agents/ok.sh"))), "ok.sh": "#!/bin/sh\n" });
    const call = hooksTest(root);
    expect((await berth(["lint", root])).stdout).toContain("hooks.json:9: warning: /.agents/ok.sh is not executable");
    expect((await call("code_execution", "ls")).stdout).toMatch(/Denied: .*not executable/);
    chmodSync(join(root, "ok.sh"), 0o755);
    expect((await berth(["lint", root, "--strict"])).code).toBe(0);
    expect((await call("code_execution", "ls")).code).toBe(0);
  });

  test("lint names the gaps in a policy", async () => {
    const pre = [
      ...rules("write_file", command("sh /.agents/gone.sh"), command("python3 gate.py")),
      ...rules("Terminal", http("/")),
    ];
    const manifest = "environment:\n  network:\n    allowlist: [other.test]";
    const root = fileTree({ "hooks.json": policy(pre), "agent.yaml": manifest });
    const { findings } = JSON.parse((await berth(["lint", root, "--json"])).stdout);
    expect(findings.map(({ message }) => message)).toEqual(
      [
        "Add a rule for code_execution",
        "gone.sh is not among",
        "/gate.py is missing",
        "no known tool",
        "allowlist",
      ].map((text) => expect.stringContaining(text)),
    );
  });
});
