import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { scriptedModel } from "../src/models/scripted.ts";
import { NO_TOKENS } from "../src/protocol/conversation.ts";
import { collect, frames, inline, startServer } from "./support/server.ts";
import { membersOf } from "./support/tar.ts";

let server: Awaited<ReturnType<typeof startServer>>;
let model: ReturnType<typeof scriptedModel>;
beforeAll(async () => {
  server = await startServer();
});
beforeEach(() => {
  model = server.use();
});
afterAll(() => server.close());

const withSources = (...sources) => ({ environment: { type: "remote", sources } });
const toolNames = () => model.requests.at(-1).tools.map(({ name }) => name);
const skill = (name, body) => `---\nname: ${name}\ndescription: About ${name}\n---\n${body}`;

describe("the prompt", () => {
  test("stacks the stored instruction, AGENTS.md and the call's, and lists skills without their bodies", async () => {
    const sources = [inline(".agents/AGENTS.md", "SECOND"), inline(".agents/skills/a/b/SKILL.md", skill("b", "BODY"))];
    const body = { id: "stacked", base_agent: "berth", system_instruction: "FIRST", base_environment: { sources } };
    await server.call("/agents", { body });
    const run = await server.run('! use_skill {"name": "b"}', { agent: "stacked", system_instruction: "THIRD" });
    expect(model.requests[0].system).toMatch(/^FIRST\n\nSECOND\n\nTHIRD\n\n# Your sandbox.*About b/s);
    expect(model.requests[0].system).not.toContain("BODY");
    expect(run.answer).toContain("BODY");
  });

  test("never takes up what the agent wrote, until a client saves the environment as an agent", async () => {
    const plant =
      "$ echo PLANTED > /.agents/AGENTS.md; mkdir -p /.agents/skills/new; echo NEW > /.agents/skills/new/SKILL.md";
    const { environment_id } = await server.run(plant, withSources(inline(".agents/AGENTS.md", "ORIGINAL")));
    await server.run("hi", { environment: environment_id });
    expect(model.requests.at(-1).system).toBe(model.requests[0].system);

    await server.call("/agents", { body: { id: "taught", base_agent: "berth", base_environment: environment_id } });
    await server.run("hi", { agent: "taught" });
    expect(model.requests.at(-1).system).toMatch(/^PLANTED.*new/s);
  });

  test("reports an imperfect skill as a notice, and loads it", async () => {
    const run = await server.run(
      "hi",
      withSources(inline(".agents/skills/pdf_report/SKILL.md", "# Skill\nMakes a PDF.")),
    );
    expect(await server.events(run.id)).toContainEqual(
      expect.objectContaining({ type: "notice", code: "agent_files" }),
    );
    expect(model.requests[0].system).toContain("pdf_report");
  });
});

describe("input", () => {
  const text = { type: "text", text: "2+2" };
  test.each([
    ["one content", text],
    ["a list of contents", [text]],
    ["a step", [{ type: "user_input", content: [text] }]],
    ["an old-style turn", [{ role: "user", content: [text] }]],
    ["an old-style turn with a string", [{ role: "user", content: "2+2" }]],
  ])("as %s reaches the model", async (_, input) => {
    expect((await server.run(input)).answer).toBe("You said: 2+2");
  });

  test("carries images, and text with a NUL", async () => {
    const input = [
      { type: "text", text: "a\0b" },
      { type: "image", mime_type: "image/png", data: "iVBORw0KGgo=" },
    ];
    const run = await server.run(input);
    expect(model.requests[0].messages[0].content).toEqual(input);
    expect((await server.call(`/interactions/${run.id}`)).steps[0].content).toEqual(input);
  });
});

test.each([
  [{ input: undefined }, 400, /"input" is required/],
  [{ input: " " }, 400, /give the agent a task/],
  [{ input: [{ role: "model", content: "hi" }] }, 400, /input\[0\]\.role/],
  [{ input: [{ type: "audio", data: "AAAA" }] }, 400, /input\[0\].*base64 images/],
  [{ previousInteractionId: "x" }, 400, /Did you mean "previous_interaction_id"/],
  [{ environment: { type: "remote", source: [] } }, 400, /Unknown field "environment.source"/],
  [{ agent: undefined, model: "gemini-3.8-flash" }, 400, /not plain model calls/],
  [{ generation_config: { top_p: 1 } }, 400, /no sampling parameters/],
  [{ temperature: 1 }, 400, /Unknown field "temperature"/],
  [{ max_total_tokens: 5 }, 400, /inside "agent_config"/],
  [withSources(inline("/workspace", "x")), 400, /Add its name to the target/],
  [{ agent_config: { max_total_tokens: -1 } }, 400, /agent_config.max_total_tokens/],
  [{ tools: [{ type: "google_maps" }] }, 400, /tools\[0\].type.*code_execution/],
  [{ labels: JSON.parse(`${'{"a":'.repeat(100)}1${"}".repeat(100)}`) }, 400, /nested more than 64/],
  [{ input: "x".repeat(33 * 1024 * 1024) }, 413, /over 32 MB/],
  [withSources(inline("/", "x")), 400, /its target is "\/"/],
  [withSources(inline("/proc/x", "x")), 400, /does not persist/],
  [withSources(inline("a", "x"), inline("a/b", "x")), 400, /\/a is a file/],
  [withSources({ ...inline("a", "not base64!"), encoding: "base64" }), 400, /not base64/],
  [withSources(inline("a", "x".repeat(1024 * 1024 + 1))), 400, /at most 1 MB/],
  [withSources(...["a", "b", "c"].map((name) => inline(name, "x".repeat(1_000_000)))), 400, /2 MB in all/],
  [{ agent: "nobody" }, 404, /no saved agent "nobody"/],
  [{ previous_interaction_id: "v1_gone" }, 404, /no interaction "v1_gone"/],
  [{ environment: "gone" }, 404, /no environment "gone"/],
])("bad request %# is refused by name before the model is called", async (fields, http, message) => {
  expect(await server.run("hi", fields)).toMatchObject({ http, error: { message: expect.stringMatching(message) } });
  expect(model.requests).toEqual([]);
});

test("`tools` narrows the set, and file tools stay", async () => {
  await server.run("hi");
  expect(toolNames()).toContain("code_execution");
  const run = await server.run("$ touch /ran", { tools: [] });
  expect(toolNames()).toEqual(["read_file", "write_file", "edit_file", "list_files", "delete_file"]);
  expect(run.answer).toMatch(/no tool "code_execution". Use one of: read_file/);
});

test("inline files are fresh, scripts can run, and every spelling of a folder works", async () => {
  const sources = withSources(
    inline(".agents/skills/s/run.sh", "#!/bin/sh\necho ran"),
    inline(".agents/workspace/n.txt", "note\n"),
    { ...inline("/etc/motd", "aGk="), encoding: "base64" },
  );
  const run = await server.run(
    "$ skills/s/run.sh; cat workspace/n.txt; find /etc/motd -mmin -5; cat /etc/motd",
    sources,
  );
  expect(run.answer).toBe("ran\nnote\n/etc/motd\nhi");
});

test("an agent made from an environment is frozen at that moment, and outlives changes to it", async () => {
  const { environment_id } = await server.run("$ echo before > state");
  await server.call("/agents", { body: { id: "frozen", base_agent: "berth", base_environment: environment_id } });
  await server.run("$ echo after > state", { environment: environment_id });
  const fork = await server.run("$ cat state", { agent: "frozen" });
  expect(fork.answer).toBe("before");

  await server.call("/agents/frozen", { method: "DELETE" });
  const tar = await membersOf(await server.send(`/files/environment-${fork.environment_id}:download`));
  expect(tar["./state"]).toBe("before\n");
});

test("a call's sources go on top of a frozen base without disturbing its workspace", async () => {
  const { environment_id } = await server.run("hi", withSources(inline(".agents/workspace/data", "data")));
  await server.call("/agents", { body: { id: "layered", base_agent: "berth", base_environment: environment_id } });
  const fields = {
    agent: "layered",
    agent_config: { model: null },
    ...withSources(inline(".agents/AGENTS.md", "More")),
  };
  expect((await server.run("$ cat /workspace/data /.agents/workspace/data", fields)).answer).toBe("datadata");
});

test("agents page without gaps, and refuse a taken or reserved id", async () => {
  const create = (id) => server.call("/agents", { body: { id, base_agent: "agents/antigravity-preview-05-2026" } });
  for (const id of ["p1", "p2", "p3"]) await create(id);
  const ids = [];
  for (let token = ""; token !== undefined; ) {
    const page = await server.call(`/v1/agents?page_size=2&page_token=${token}`);
    ids.push(...page.agents.map(({ id }) => id));
    token = page.next_page_token;
  }
  expect(ids.filter((id) => id.startsWith("p"))).toEqual(["p1", "p2", "p3"]);
  expect(await create("p1")).toMatchObject({ http: 409, error: { code: "already_exists" } });
  expect(await create("gemini-x")).toMatchObject({ http: 400 });
  expect(await server.call("/agents?page_token=nonsense")).toMatchObject({ http: 400 });
});

test("a conversation branches, and survives the deletion of its parents", async () => {
  const root = await server.run("a");
  const left = await server.run("b", { previous_interaction_id: root.id });
  expect((await server.run("c", { previous_interaction_id: root.id })).answer).toBe("You said: a | c");
  await server.call(`/interactions/${root.id}`, { method: "DELETE" });
  expect((await server.run("d", { previous_interaction_id: left.id })).answer).toBe("You said: a | b | d");
  expect((await server.run("e", { previous_interaction_id: root.id })).http).toBe(404);
});

test("runs in one environment take turns", async () => {
  const { environment_id: environment } = await server.run("hi");
  const task = "$ echo start >> log\n$ sleep 0.2; echo end >> log";
  await Promise.all([1, 2, 3].map(() => server.run(task, { environment })));
  expect((await server.run("$ cat log", { environment })).answer).toBe("start\nend\n".repeat(3).trim());
});

test("a run that names no budget stops at the default one", async () => {
  const call = { name: "list_files", arguments: { path: "/workspace" } };
  model = server.use(scriptedModel(() => ({ calls: [call], usage: { input: 4_000_000, output: 1 } })));
  const run = await server.run("go");
  expect(run).toMatchObject({ status: "incomplete", usage: { total_input_tokens: 12_000_000 } });
  expect(run.steps.at(-1).type).toBe("function_result");
});

test("a reply cut short by a retry is abandoned, and stays out of the answer and the history", async () => {
  const steady = scriptedModel(() => "Whole");
  server.use({
    name: "scripted",
    async *stream(request, signal) {
      yield { type: "text", text: "Hal" };
      yield { type: "retry", reason: "The stream broke.", usage: { ...NO_TOKENS, input: 7 } };
      yield* steady.stream(request, signal);
    },
  });
  const run = await server.run("hi");
  expect(run.steps).toEqual([
    { type: "model_output", content: [], abandoned: true },
    { type: "model_output", content: [{ type: "text", text: "Whole" }] },
  ]);
  await server.run("more", { previous_interaction_id: run.id });
  expect(JSON.stringify(steady.requests[1].messages)).not.toContain("Hal");
});

test("a blocking call gets its headers and first bytes while the run is still going", async () => {
  let answer: (text: string) => void;
  const held = new Promise((resolve) => (answer = resolve));
  server.use(scriptedModel(() => held));
  const response = await server.send("/interactions", { body: { agent: "berth", input: "hi" } });
  const [early, whole] = response.body.tee();
  expect(Buffer.from((await early.getReader().read()).value).toString()).toBe("\n");
  answer("late");
  expect(await new Response(whole).json()).toMatchObject({ status: "completed" });
});

test("a failure arrives in a stream as an error event with text, then the failed interaction", async () => {
  server.use(scriptedModel([]));
  const response = await server.send("/interactions", { body: { agent: "berth", input: "hi", stream: true } });
  expect((await collect(frames(response))).slice(-2)).toMatchObject([
    { event_type: "error", error: { message: expect.stringContaining("no turn 1") } },
    { event_type: "interaction.completed", interaction: { status: "failed" } },
  ]);
});

test("only the health check answers without the key, and an unknown route is a JSON 404", async () => {
  expect((await fetch(`${server.url}/healthz`)).status).toBe(200);
  expect((await fetch(`${server.url}/v1/agents`)).status).toBe(401);
  expect(await server.call("/nothing")).toMatchObject({ http: 404, error: { code: "not_found" } });
});
