import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { GoogleGenAI } from "genai-3";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { berth } from "./support/cli.ts";
import { fileTree } from "./support/file-tree.ts";
import { API_KEY, inline, startServer } from "./support/server.ts";
import { storedIn } from "./support/stored.ts";

let server;
let ai;
let model;
beforeAll(async () => {
  server = await startServer();
  ai = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } });
});
beforeEach(() => {
  model = server.use();
});
afterAll(() => server.close());

const base_agent = "berth";
const prompt = () => model.requests.at(-1).system;
const cli = (...args) => berth([...args, "--server", server.url], { env: { BERTH_API_KEY: API_KEY } });

test("PATCH changes what is sent or masked, and each change is a version that can be returned to", async () => {
  const withFile = (text) => ({ sources: [inline("workspace/f", text)] });
  await ai.agents.create({
    id: "edited",
    base_agent,
    description: "kept",
    system_instruction: "ONE",
    base_environment: withFile("one"),
  });
  expect(await ai.agents.update("edited", { system_instruction: "TWO" })).toMatchObject({ description: "kept" });
  const masked = await ai.agents.update("edited", {
    system_instruction: "ignored",
    base_environment: withFile("two"),
    update_mask: "base_environment,description",
  });
  expect(masked.description).toBeUndefined();
  expect((await server.run("$ cat /workspace/f", { agent: "edited" })).answer).toBe("two");
  expect(prompt()).toMatch(/^TWO/);

  expect(await server.call("/berth/v1/agents/edited:rollback", { body: { version: 1 } })).toMatchObject({ version: 4 });
  expect((await server.run("$ cat /workspace/f", { agent: "edited" })).answer).toBe("one");
  expect((await server.call("/berth/v1/agents/edited/versions")).versions.map(({ version }) => version)).toEqual([
    4, 3, 2, 1,
  ]);

  await ai.agents.delete("edited");
  await ai.agents.create({ id: "edited", base_agent });
  expect((await server.call("/berth/v1/agents/edited/versions")).versions).toHaveLength(1);
});

test("agents pin a template's version or follow the newest", async () => {
  const { templates } = ai.agents;
  expect((await templates.create({ id: "triage", base_agent, system_instruction: "FIRST" })).id).toBe("triage@v1");
  await ai.agents.create({ id: "pinned", template: "triage@v1" });
  await ai.agents.create({ id: "following", template: "triage@latest" });
  expect((await templates.update("triage", { system_instruction: "SECOND" })).id).toBe("triage@v2");
  expect((await templates.get("triage@v1")).system_instruction).toBe("FIRST");
  expect((await templates.list()).agent_templates.map(({ id }) => id)).toEqual(["triage@v2"]);

  await server.run("hi", { agent: "pinned" });
  expect(prompt()).toMatch(/^FIRST/);
  await server.run("hi", { agent: "following" });
  expect(prompt()).toMatch(/^SECOND/);

  const using = async (query) => (await ai.agents.list(query)).agents.map(({ id }) => id);
  expect(await using({ template: "triage" })).toEqual(["pinned", "following"]);
  expect(await using({ template: "triage@latest", page_size: 1 })).toEqual(["following"]);
  await expect(templates.delete("triage")).rejects.toThrow(/pinned/);
  for (const id of ["pinned", "following"]) await ai.agents.delete(id);
  await templates.delete("triage");
  await expect(templates.get("triage@v1")).rejects.toMatchObject({ status: 404 });
});

test("an agent that is created with an environment keeps running in it", async () => {
  const agent = await ai.agents.create({
    id: "resident",
    base_agent,
    environment: { type: "remote", sources: [inline("n", "0")] },
  });
  expect(agent.environment).toBeUndefined();
  await ai.interactions.create({ agent: "resident", input: "$ printf 1 >> /n" });
  expect(await server.run("$ cat /n", { agent: "resident" })).toMatchObject({
    answer: "01",
    environment_id: agent.environment_id,
  });
  expect((await server.call(`/environments/${agent.environment_id}`, { method: "DELETE" })).error.message).toContain(
    "resident",
  );
});

test("a project's agents are capped", async () => {
  const small = await startServer({ maxAgents: 1 });
  onTestFinished(() => small.close());
  const create = (id) => small.call("/agents", { body: { id, base_agent } });
  expect((await create("one")).http).toBe(200);
  expect((await create("two")).error.message).toContain("BERTH_MAX_AGENTS");
});

test.each([
  ["antigravity-preview-05-2026", "write_file", { path: "a", content: "b" }],
  ["antigravity-preview-09-2026", "write_to_file", { TargetFile: "a", CodeContent: "b", Overwrite: true }],
])("steps of %s, and of agents based on it, name the file tool %s", async (base_agent, name, args) => {
  const { id } = await ai.agents.create({ id: name, base_agent });
  for (const agent of [base_agent, id]) {
    const { steps } = await server.run('! write_file {"path": "a", "content": "b"}', { agent });
    expect(steps.slice(1, 3)).toMatchObject([
      { name, arguments: args },
      { name, is_error: false },
    ]);
  }
});

test("runs are deleted after the operator's days, and their children keep the history", async () => {
  const keeping = await startServer({ runDays: 30 });
  onTestFinished(() => keeping.close());
  const old = await keeping.run("first");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 31 * 86_400_000, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const recent = await keeping.run("second", { previous_interaction_id: old.id });
  await keeping.runtime.history.expire();
  expect((await keeping.call(`/interactions/${old.id}`)).error.message).toMatch(/expired/);
  expect((await keeping.run("third", { previous_interaction_id: recent.id })).answer).toBe(
    "You said: first | second | third",
  );
});

describe("the command line", () => {
  test("deploys a folder and its next version, and leaves no disk when the agent is deleted", async () => {
    const folder = fileTree({
      "AGENTS.md": "---\nname: Night Shift\nversion: 1.0.0\n---\nOLD RULES",
      "agent.yaml": "environment:\n  network: disabled\n  env: {MODE: night}\n",
      "skills/greet/SKILL.md": "---\nname: greet\ndescription: Greets.\n---\nRun hello.",
      "skills/greet/hello": "#!/bin/sh\necho hello $MODE",
      "workspace/notes.txt": "notes",
      ".env": "SECRET=1",
    });
    const disks = () => storedIn(server.dataDir).disks.length;
    const before = disks();
    expect((await cli("deploy", folder)).stderr).toContain("Deployed night-shift, version 1");
    writeFileSync(join(folder, "AGENTS.md"), "---\nname: Night Shift\nversion: 1.1.0\n---\nNEW RULES");
    expect((await cli("deploy", folder)).stderr).toContain("version 2");
    expect((await cli("agents", "versions", "night-shift")).stdout).toMatch(/\n2 +1\.1\.0 .*\n1 +1\.0\.0 /);

    const run = await server.run(
      "$ /skills/greet/hello; cat /.agents/workspace/notes.txt; ls -A /.agents | grep -c env; true",
      { agent: "night-shift" },
    );
    expect(run.answer).toBe("hello night\nnotes0");
    expect(prompt()).toMatch(/^NEW RULES.*no network.*greet/s);

    expect((await cli("agents", "list")).stdout).toContain("night-shift");
    await cli("agents", "rm", "night-shift");
    await server.call(`/environments/${run.environment_id}`, { method: "DELETE" });
    expect(disks()).toBe(before);
  });

  test("refuses a project that a server would ignore", async () => {
    expect(await cli("agents", "list", "--project", "other")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("the key decides"),
    });
  });

  test("lists, shows, cancels and deletes runs", async () => {
    const done = await server.run("$ echo 100%_found");
    const waiting = await server.run("$ sleep 600", { background: true });
    const listed = async (...args) =>
      JSON.parse((await cli("runs", "list", "--json", ...args)).stdout).map(({ id }) => id);
    expect(await listed("--limit", "2")).toEqual([waiting.id, done.id]);
    expect(await listed("--search", "0%_FOUND")).toEqual([done.id]);
    expect(await listed("--status", "in_progress")).toEqual([waiting.id]);
    expect(await cli("runs", "show", done.id)).toMatchObject({
      stdout: "100%_found\n",
      stderr: expect.stringContaining("> bash"),
    });
    expect((await cli("runs", "cancel", waiting.id)).stderr).toContain("cancelled");
    await cli("runs", "rm", done.id);
    expect(await listed("--search", done.id)).toEqual([]);
  });
});
