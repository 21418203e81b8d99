// biome-ignore-all lint/suspicious/noTemplateCurlyInString: agent.yaml has placeholders of the same form
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { GoogleGenAI } from "genai-3";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { berth, modelVariables } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { startGitServer } from "./support/git-server.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obedientModel, obeyChat } from "./support/obedient-model.ts";
import { API_KEY, inline, startServer } from "./support/server.ts";

let data;
let mock;
let git;
let server;
beforeAll(async () => {
  data = dataFolder();
  [mock, git] = await Promise.all([mockCompatibleServer(obeyChat), startGitServer()]);
  server = await startServer({ egressHosts: git.hosts.join(",") });
});
afterAll(() => Promise.all([data.remove(), mock.close(), git.close(), server.close()]));

function cli(cwd, args, more = {}) {
  const own = { BERTH_DATA_DIR: data.path, BERTH_CACHE_DIR: fileTree(), ...modelVariables(mock) };
  return berth(args, { cwd, env: { ...own, ...more } });
}
const onServer = () => ({ BERTH_SERVER: server.url, BERTH_API_KEY: API_KEY });
const systemPrompt = () => JSON.stringify(mock.requests.at(-1).messages[0]);
function create(input, files, more = {}) {
  const sources = Object.entries(files).map(([path, text]) => inline(path, text));
  const { interactions } = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } });
  return interactions.create({ agent: "berth", input, environment: { type: "remote", sources }, ...more });
}

const skill = (name, more = "") =>
  `---\nname: ${name}\ndescription: Does ${name} für dich.\n${more}---\nSteps of ${name}.\n`;
const hooks = (command) =>
  JSON.stringify({ guard: { pre_tool_execution: [{ hooks: [{ type: "command", command }] }] } });
const GATE = `grep -qf /.agents/hooks/words && echo '{"decision": "deny", "reason": "no"}'\ntrue\n`;
const GUARDED = { "hooks.json": hooks("sh /.agents/hooks/gate.sh"), "hooks/gate.sh": GATE, "hooks/words": "evil\n" };
const BLOCKED = "Blocked by hook: no";
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const crlf = (text) => text.replaceAll("\n", "\r\n");

describe("layout", () => {
  test("a flat agent works on once an installer adds .agents/skills, and the project stays out", async () => {
    const root = fileTree({
      ...GUARDED,
      "AGENTS.md": "Install /.agents/requirements.txt first.",
      "requirements.txt": "pandas ",
      "workspace/data": "rows ",
      "skills/own/SKILL.md": skill("own"),
      ".agents/skills/added/SKILL.md": skill("added"),
      "src/private.ts": "",
    });
    const task = "$ echo evil\n$ cat /.agents/requirements.txt /workspace/data; ls /.agents/src 2>/dev/null; true";
    const { stdout, stderr } = await cli(root, ["run", task]);
    expect(stdout).toBe(`${BLOCKED}pandas rows\n`);
    expect(systemPrompt()).toMatch(/requirements.txt first.*- added: .*- own: /);
    expect(stderr).toMatch(/Not mounted, .*: src\n/);
  });

  test("a file in both places is an error that names both", async () => {
    const twice = { "AGENTS.md": "Rules.", "hooks.json": "{}", "skills/a/SKILL.md": skill("a") };
    const root = fileTree(
      Object.fromEntries(
        Object.entries(twice).flatMap(([path, text]) => [
          [path, text],
          [`.agents/${path}`, text],
        ]),
      ),
    );
    const { code, stderr } = await cli(root, ["run", "Hello."]);
    expect(code).toBe(2);
    for (const path of Object.keys(twice)) expect(stderr).toContain(`${path}:1: There is also .agents/${path}.`);
  });

  test("sources at the root apply beside those in /.agents, unless they clash", async () => {
    const model = server.use(obedientModel());
    const files = {
      "AGENTS.md": "Root rules.",
      "hooks.json": hooks("echo no >&2; exit 2"),
      "skills/a/SKILL.md": skill("a"),
    };
    expect((await create("$ true", { ...files, ".agents/skills/b/SKILL.md": skill("b") })).output_text).toBe(BLOCKED);
    expect(model.requests[0].system).toMatch(/Root rules.*- a: .*- b: /s);
    await expect(create("Hello.", { ...files, ".agents/AGENTS.md": "Other." })).rejects.toThrow(
      "/AGENTS.md:1: There is also /.agents/AGENTS.md",
    );
  });
});

describe("a misnamed file of rules is an error that gives the right name", () => {
  test.each([["run", "Hello."], ["deploy"], ["publish", "oci://localhost:1/agent", "--dry-run"]])(
    "in berth %s",
    async (...args) => {
      const misnamed = {
        "AGENTS.md.txt": "AGENTS.md",
        "hooks/hooks.json": "hooks.json",
        "agents.yaml": "agent.yaml",
        "skills/a/SKILL.md.txt": "SKILL.md",
      };
      const { code, stderr } = await cli(
        fileTree(Object.fromEntries(Object.keys(misnamed).map((path) => [path, "{}"]))),
        args,
      );
      expect(code).toBe(2);
      for (const [path, right] of Object.entries(misnamed)) expect(stderr).toMatch(new RegExp(`${path}:1: .*${right}`));
    },
  );

  test("as a source and as an upload", async () => {
    await expect(create("Hello.", { "AGENT.md": "Rules." })).rejects.toThrow(/AGENT.md:1: .*Save it as AGENTS.md/);
    const { id } = await server.call("/environments", { body: {} });
    const upload = await server.call(`/upload/v1beta/environments/${id}/files/.agents/hook.json`, {
      method: "PUT",
      body: "{}",
    });
    expect(upload.error.message).toMatch(/hook.json:1: .*Save it as hooks.json/);
  });
});

describe("encodings", () => {
  test("UTF-16 files read as UTF-8 ones do, and .env values as in a shell", async () => {
    const root = fileTree({
      "AGENTS.md": utf16(crlf("Grüße first.\n")),
      "skills/a/SKILL.md": utf16(skill("a")).swap16(),
      "agent.yaml": utf16('environment:\n  env: { SEEN: "${TOKEN} ${QUOTED} ${NOTED}" }'),
      ".env": utf16(crlf('TOKEN=pa#ss\nQUOTED="pa\\"ss"\nNOTED=#pass # a note\n')),
    });
    expect((await cli(root, ["run", "$ echo $SEEN"])).stdout).toBe('pa#ss pa"ss #pass\n');
    expect(systemPrompt()).toMatch(/Grüße first.*Does a für dich/);
  });

  const SCRIPTS = {
    "SKILL.md": skill("tools"),
    "crlf.sh": crlf("#!/bin/sh\nif true; then\n  printf 1\nfi\n"),
    "mixed.sh": `#!/bin/sh\n${crlf("if true; then\n  true\nfi\n")}`,
    marked: "\ufeff#!/bin/sh\nprintf 2\n",
    "wide.py": utf16("#!/usr/bin/env python3\nprint(3, end='')\n"),
    "bare.sh": crlf("if true; then\n  printf 4\nfi\n"),
    "table.csv": crlf("a\n"),
  };
  const RUN = "$ cd /.agents/skills/tools; ./crlf.sh; ./mixed.sh && ./marked; ./wide.py; sh bare.sh; wc -c <table.csv";
  const under = (folder, files) =>
    Object.fromEntries(Object.entries(files).map(([path, content]) => [folder + path, content]));
  const WINDOWS_GUARD = { ...GUARDED, "hooks/gate.sh": crlf(GATE), "hooks/words": utf16(crlf("evil\n")) };

  test("scripts saved on Windows run, from an installed package and once deployed, and their hashes hold", async () => {
    const root = fileTree({
      ...under("shared/", SCRIPTS),
      ...under("agent/", WINDOWS_GUARD),
      "agent/AGENTS.md": utf16("Grüße.\n"),
    });
    const agent = join(root, "agent");
    expect((await cli(agent, ["add", "../shared"])).code).toBe(0);
    expect(readFileSync(join(agent, "AGENTS.md"), "utf16le")).toMatch(/^\ufeff---\nrequires:.*Grüße/s);
    const task = `$ echo evil\n${RUN}`;
    expect((await cli(agent, ["run", task])).stdout).toBe(`${BLOCKED}12343\n`);

    expect((await cli(agent, ["deploy"], onServer())).code).toBe(0);
    server.use();
    expect((await server.run(task, { agent: "agent" })).answer).toBe(`${BLOCKED}12343`);
    expect((await cli(agent, ["diff", "deployed:agent"], onServer())).stderr).toContain("No changes.");
  });

  test("and so do those in inline and repository sources", async () => {
    const encoded = Object.entries(under(".agents/skills/tools/", SCRIPTS)).map(([path, content]) => ({
      ...inline(path, Buffer.from(content).toString("base64")),
      encoding: "base64",
    }));
    const repository = git.repository("tools");
    repository.commit(SCRIPTS);
    server.use();
    for (const sources of [
      encoded,
      [{ type: "repository", source: repository.url, target: "/.agents/skills/tools" }],
    ]) {
      expect((await server.run(RUN, { environment: { sources } })).answer).toBe("12343");
    }
  });
});

test("a skill with disable-model-invocation is hidden until a user's message calls for it", async () => {
  const model = server.use(obedientModel());
  onTestFinished(() => void server.use());
  const files = {
    ".agents/skills/ship/SKILL.md": skill("ship", "disable-model-invocation: true\n"),
    ".agents/skills/a/SKILL.md": skill("a"),
  };
  const load = '! use_skill {"name": "ship"}';
  const first = await create(`${load}\n! use_skill {"name": "Does für dich"}\n$ echo /s'hip'`, files);
  expect(first.output_text).not.toMatch(/Steps of ship|- ship/);
  const next = async (input, { id, environment_id }) =>
    server.run(input, { environment: environment_id, previous_interaction_id: id });
  const second = await next(load, first);
  expect(second.answer).toContain('No skill is named "ship"');
  expect(model.requests.map(({ system }) => system).join()).not.toContain("ship");

  const called = await next(`/ship to staging\n${load}`, second);
  expect(called.answer).toContain("Steps of ship");
  expect(model.requests.at(-1).system).toContain("- ship: ");
  expect((await next(load, called)).answer).toContain("Steps of ship");
});

describe("berth lint", () => {
  test.each([
    ["a rule's path", "environment: { network: { allowlist: [{ domain: api.test, paths: [repos] }] } }"],
    ["a source's target", "sources: [{ type: inline, target: /proc/x, content: a }]"],
    ["a function's name", "tools: [{ type: function, name: read_file }]"],
  ])("gives the run's own error for %s", async (_, yaml) => {
    const root = fileTree({ "agent.yaml": yaml });
    const [run, lint] = await Promise.all([cli(root, ["run", "Hello."]), cli(root, ["lint"])]);
    expect([run.code, lint.code]).toEqual([2, 1]);
    expect(lint.stdout).toContain(`agent.yaml:1: ${/error: .*/.exec(run.stderr)[0]}`);
  });
});
