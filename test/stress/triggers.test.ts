import { setTimeout as sleep } from "node:timers/promises";
import * as genai2 from "genai-2";
import * as genai3 from "genai-3";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { scriptedModel } from "../../src/models/scripted.ts";
import { berth, modelVariables, serve } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { fileTree } from "../support/file-tree.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obeyChat } from "../support/obedient-model.ts";
import { API_KEY, inline, startServer } from "../support/server.ts";

const YEARLY = "0 0 1 7 *";
const APPEND = "$ echo run >> /workspace/log; wc -l < /workspace/log";
const eventually = (read) => expect.poll(read, { timeout: 60_000 });
const setClock = (time) => vi.useFakeTimers({ toFake: ["Date"], now: new Date(time) });

function triggersOf({ call, ended }) {
  const history = async (id) => (await call(`/triggers/${id}/executions?page_size=1000`)).trigger_executions;
  /** The history, once it is this long and nothing in it is in progress. */
  const settled = async (id, length) => {
    await eventually(async () => (await history(id)).filter(({ status }) => status !== "in_progress")).toHaveLength(
      length,
    );
    return history(id);
  };
  const answerOf = async ({ interaction_id }) => (await ended(interaction_id)).steps.at(-1).content[0].text;
  return {
    history,
    settled,
    answerOf,
    create: (interaction, more = {}) =>
      call("/triggers", {
        body: { schedule: YEARLY, time_zone: "UTC", interaction: { agent: "berth", ...interaction }, ...more },
      }),
    async runNow(id) {
      const before = (await history(id)).length;
      const { id: execution } = await call(`/triggers/${id}/executions`, { method: "POST" });
      return (await settled(id, before + 1)).find(({ id }) => id === execution);
    },
  };
}

describe("in one server", () => {
  let server: Awaited<ReturnType<typeof startServer>>;
  let triggers: ReturnType<typeof triggersOf>;
  const patch = (id, body) => server.call(`/triggers/${id}`, { method: "PATCH", body });
  beforeAll(async () => {
    server = await startServer();
    triggers = triggersOf(server);
  });
  afterEach(async () => {
    for (const { id } of (await server.call("/triggers")).triggers) await server.runtime.triggers.delete("default", id);
    server.use();
    vi.useRealTimers();
  });
  afterAll(() => server.close());

  test.each([genai2, genai3])("the official SDK drives every route (%#)", async ({ GoogleGenAI }) => {
    const sdk = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } }).triggers;
    const network = { allowlist: [{ domain: "api.example.test", transform: { Authorization: "Bearer hush" } }] };
    const interaction = { agent: "berth", input: APPEND, environment: { type: "remote", network } };
    const made = await sdk.create({ schedule: YEARLY, time_zone: "Asia/Tokyo", interaction });
    const { id } = made;
    expect(made).toMatchObject({ status: "active", max_consecutive_failures: 5, execution_timeout_seconds: 600 });
    expect(made.interaction).toMatchObject({
      store: true,
      input: [{ type: "user_input", content: [{ text: APPEND }] }],
    });
    expect(JSON.stringify(await sdk.list())).toContain(id);
    expect(JSON.stringify(await sdk.list())).not.toContain("hush");
    const { times } = await server.call(`/berth/v1/triggers/${id}/upcoming?count=2`);
    expect(times).toEqual([made.next_run_time, expect.stringMatching(/-06-30T15:00:00Z$/)]);

    const paused = await sdk.update(id, { status: "paused", display_name: "Digest" });
    expect([paused.status, paused.display_name, paused.next_run_time]).toEqual(["paused", "Digest", undefined]);
    await sdk.run(id);
    await eventually(async () => (await triggers.history(id))[0].interaction_id).toBeDefined();
    await server.ended((await triggers.history(id))[0].interaction_id);
    await sdk.run(id);
    const [second, first] = await triggers.settled(id, 2);
    expect([await triggers.answerOf(first), await triggers.answerOf(second)]).toEqual(["1", "2"]);
    expect(await sdk.get(id)).toMatchObject({
      environment_id: first.environment_id,
      previous_interaction_id: second.interaction_id,
    });
    expect((await sdk.update(id, { status: "active" })).next_run_time).toBe(made.next_run_time);

    await sdk.delete(id);
    await expect(sdk.get(id)).rejects.toMatchObject({ status: 404 });
    const page = await sdk.listExecutions(id, { page_size: 1 });
    const rest = await sdk.listExecutions(id, { page_token: page.next_page_token });
    expect([...page.trigger_executions, ...rest.trigger_executions]).toEqual([second, first]);
  });

  test("refuses at once what could never run", async () => {
    const refusals = [
      [{}, { schedule: "daily" }, 400, "five fields"],
      [{}, { time_zone: "Paris" }, 400, "IANA"],
      [{}, { environment_id: "gone" }, 404, "no environment"],
      [{ store: true }, {}, 400, "interaction.store"],
      [{ model: "gemini-3-pro" }, {}, 400, "runs agents"],
      [{ agent: "nobody" }, {}, 404, "no saved agent"],
      [{ environment: { sources: [inline("/", "x")] } }, {}, 400, "target"],
      [{ webhook_config: { uris: ["ftp://a.test"] } }, {}, 400, "https://"],
    ];
    for (const [interaction, more, http, words] of refusals) {
      const answer = await triggers.create({ input: "hi", ...interaction }, more);
      expect(answer).toMatchObject({ http, error: { message: expect.stringContaining(words) } });
    }
    expect((await server.call("/triggers")).triggers).toEqual([]);
    const { id } = await triggers.create({ input: "hi" });
    for (const body of [{ status: "error" }, { schedule: YEARLY }]) expect((await patch(id, body)).http).toBe(400);
    expect((await server.call("/triggers?filter=x")).http).toBe(400);
    expect((await server.call("/triggers/none/executions")).http).toBe(404);
  });

  test.each([
    ["30 2 * * *", "2027-03-13", ["03-13T07:30", "03-14T07:00", "03-15T06:30"]],
    ["30 1 * * *", "2027-11-06", ["11-06T05:30", "11-07T05:30", "11-08T06:30"]],
  ])("%s fires once a day through the clock change after %s", async (schedule, day, expected) => {
    setClock(day);
    const { id } = await triggers.create({ input: "hi" }, { schedule, time_zone: "America/New_York" });
    const due = expected.map((time) => `2027-${time}:00Z`);
    for (const [index, time] of due.entries()) {
      vi.setSystemTime(time);
      await triggers.settled(id, index + 1);
      vi.setSystemTime(Date.parse(time) + 3600_000);
      await sleep(700);
    }
    const history = (await triggers.history(id)).reverse();
    expect(history).toMatchObject(due.map((scheduled_time) => ({ scheduled_time, status: "completed" })));
  });

  test("a weekly trigger keeps its files for months, while other environments expire", async () => {
    setClock("2027-01-04T08:00Z");
    const idle = await server.run("$ true");
    const { id } = await triggers.create({ input: APPEND }, { schedule: "0 9 * * mon" });
    for (let week = 0; week < 14; week++) {
      vi.setSystemTime(Date.parse("2027-01-04T08:59Z") + week * 7 * 86_400_000 + 60_000);
      await server.runtime.environmentResources.expire();
      const [latest] = await triggers.settled(id, week + 1);
      expect(await triggers.answerOf(latest)).toBe(String(week + 1));
    }
    expect((await server.run("hi", { environment: idle.environment_id })).error.message).toContain("expired");

    const { environment_id } = await server.call(`/triggers/${id}`);
    await patch(id, { status: "paused" });
    vi.setSystemTime("2027-08-01");
    await server.runtime.environmentResources.expire();
    expect(await triggers.answerOf(await triggers.runNow(id))).toBe("15");
    await server.call(`/triggers/${id}`, { method: "DELETE" });
    vi.setSystemTime("2027-08-09");
    await server.runtime.environmentResources.expire();
    expect((await server.run("hi", { environment: environment_id })).error.message).toContain("expired");
  }, 180_000);

  test("missed times are skipped with one catch-up, and those of a pause are not listed", async () => {
    setClock("2027-01-01T00:00Z");
    const { id } = await triggers.create({ input: "hi" }, { schedule: "0 9 * * *" });
    vi.setSystemTime("2027-01-03T12:00Z");
    expect(await triggers.settled(id, 3)).toMatchObject([
      { status: "completed", scheduled_time: "2027-01-03T09:00:00Z" },
      { status: "skipped", scheduled_time: "2027-01-02T09:00:00Z" },
      { status: "skipped", scheduled_time: "2027-01-01T09:00:00Z" },
    ]);
    await patch(id, { status: "paused" });
    vi.setSystemTime("2027-01-09T12:00Z");
    expect((await patch(id, { status: "active" })).next_run_time).toBe("2027-01-10T09:00:00Z");
    expect(await triggers.history(id)).toHaveLength(3);
  });

  test("an overlap is skipped, and a timeout ends the run and its processes", async () => {
    setClock("2027-01-01T00:00:30Z");
    const input = "$ setsid sleep 7771 > /dev/null 2>&1 &\n$ sleep 7772";
    const { id } = await triggers.create({ input }, { schedule: "* * * * *", execution_timeout_seconds: 90 });
    vi.setSystemTime("2027-01-01T00:01Z");
    await eventually(async () => (await triggers.history(id))[0]?.interaction_id).toBeDefined();
    const [{ interaction_id, environment_id }] = await triggers.history(id);
    await server.until(interaction_id, ({ type }) => type === "tool_result");
    vi.setSystemTime("2027-01-01T00:02Z");
    expect((await triggers.settled(id, 1))[0]).toMatchObject({
      status: "skipped",
      error: expect.stringContaining("still going"),
    });
    vi.setSystemTime("2027-01-01T00:02:30Z");
    expect((await triggers.settled(id, 2))[1]).toMatchObject({ status: "timed_out", interaction_id });
    expect((await server.call(`/triggers/${id}`)).consecutive_failure_count).toBe(1);
    const look = await server.run("$ pgrep -cx sleep; true", { environment: environment_id });
    expect(look.answer).toBe("0");
  });

  test("the failure limit stops a trigger until it is resumed, and a success resets the count", async () => {
    const saveAgent = () => server.call("/agents", { body: { id: "flaky", base_agent: "berth" } });
    const removeAgent = () => server.call("/agents/flaky", { method: "DELETE" });
    await saveAgent();
    const { id } = await triggers.create({ agent: "flaky", input: "hi" }, { max_consecutive_failures: 2 });
    await removeAgent();
    expect((await triggers.runNow(id)).error).toMatch(
      /agent "flaky" was deleted\. Create or deploy it again.*berth triggers rm/,
    );
    await saveAgent();
    expect((await triggers.runNow(id)).status).toBe("completed");
    await removeAgent();
    await triggers.runNow(id);
    expect(await server.call(`/triggers/${id}`)).toMatchObject({ status: "active", consecutive_failure_count: 1 });
    await triggers.runNow(id);
    const stopped = await server.call(`/triggers/${id}`);
    expect([stopped.status, stopped.next_run_time]).toEqual(["error", undefined]);
    expect(await patch(id, { status: "active" })).toMatchObject({ status: "active", consecutive_failure_count: 0 });
  });

  test("a new version of the agent replaces its files, hooks and rules, and leaves what runs made", async () => {
    const skill = (name) =>
      inline(`/.agents/skills/${name}/SKILL.md`, `---\nname: ${name}\ndescription: Does.\n---\nDo.`);
    const version = (words, host, more) => ({
      sources: [inline("/.agents/AGENTS.md", words), inline("/.agents/workspace/log", `${words}\n`), ...more],
      network: { allowlist: [{ domain: host }] },
    });
    const change = async (base_environment) =>
      expect((await server.call("/agents/digest", { method: "PATCH", body: { base_environment } })).http).toBe(200);
    const base_environment = version("Be terse.", "old.example.test", [skill("retired")]);
    await server.call("/agents", { body: { id: "digest", base_agent: "berth", base_environment } });
    const input =
      "$ echo run | tee -a /.agents/notes >> /workspace/log; cat /.agents/AGENTS.md /workspace/log /.agents/notes; ls /skills/; /skills/fresh/go 2> /dev/null; true";
    const { id } = await triggers.create({ agent: "digest", input });
    expect(await triggers.answerOf(await triggers.runNow(id))).toBe("Be terse.Be terse.\nrun\nrun\nretired");

    const script = inline("/.agents/skills/fresh/go", "#!/bin/sh\necho went");
    await change(version("Be kind.", "new.example.test", [skill("fresh"), script]));
    expect(await triggers.answerOf(await triggers.runNow(id))).toBe(
      "Be kind.Be terse.\nrun\nrun\nrun\nrun\nfresh\nwent",
    );
    server.use(scriptedModel(({ system }) => ({ text: system })));
    const prompt = await triggers.answerOf(await triggers.runNow(id));
    for (const words of ["Be kind.", "fresh", "new.example.test"]) expect(prompt).toContain(words);
    expect(prompt).not.toMatch(/Be terse|retired|old\.example/);

    server.use();
    const hooks = [{ type: "command", command: `echo '{"decision":"deny","reason":"Not today."}'` }];
    const policy = JSON.stringify({ gate: { pre_tool_execution: [{ matcher: ".*", hooks }] } });
    await change({ sources: [inline("/.agents/hooks.json", policy)] });
    expect(await triggers.answerOf(await triggers.runNow(id))).toContain("Not today.");
    await change({ sources: [inline("/.agents/AGENTS.md", "Be brief.")] });
    expect(await triggers.answerOf(await triggers.runNow(id))).toContain("Be brief.Be terse.\nrun\nrun\nrun\n");
  });

  test("an environment that was there before gets the agent's files and keeps its own rules", async () => {
    const environment = { network: "disabled", sources: [inline("/workspace/mine", "mine")] };
    const { environment_id } = await server.run("hi", { environment });
    const base_environment = { sources: [inline("/.agents/AGENTS.md", "Guest.")] };
    await server.call("/agents", { body: { id: "guest", base_agent: "berth", base_environment } });
    const input = "$ cat /.agents/AGENTS.md /workspace/mine";
    const { id } = await triggers.create({ agent: "guest", input }, { environment_id });
    expect(await triggers.answerOf(await triggers.runNow(id))).toBe("Guest.mine");
    expect((await server.runtime.environments.get("default", environment_id)).config.network).toBe("disabled");
  });
});

describe("with processes of their own", () => {
  async function setUp() {
    const data = dataFolder();
    const mock = await mockCompatibleServer(obeyChat);
    const env = { BERTH_DATA_DIR: data.path, ...modelVariables(mock) };
    const servers = [];
    onTestFinished(async () => {
      for (const server of servers) await server.stop("SIGKILL");
      await Promise.all([mock.close(), data.remove()]);
    });
    /** With `time`, the server's clock starts there. */
    const start = async (time?) => {
      const shift = `const Real=Date,by=${Date.parse(time) - Date.now()};globalThis.Date=class extends Real{
        constructor(...given){super(...(given.length?given:[Real.now()+by]))} static now(){return Real.now()+by}}`;
      const clock = time && { NODE_OPTIONS: `--import=data:text/javascript;base64,${btoa(shift)}` };
      return servers[servers.push(await serve({ env: { ...env, ...clock } })) - 1];
    };
    return { env, start, cli: (...args) => berth(["triggers", ...args], { env }) };
  }

  test("a time fires once between two servers, and once across a kill between claim and start", async () => {
    const { start } = await setUp();
    const first = await start("2027-01-01T08:00Z");
    const { id } = await triggersOf(first).create({ input: APPEND }, { schedule: "0 9 * * *" });
    await first.stop();

    const pair = await Promise.all([start("2027-01-01T09:00Z"), start("2027-01-01T09:00Z")]);
    const [{ environment_id }] = await triggersOf(pair[0]).settled(id, 1);
    // A new version of an agent cannot be put in place while a run is in the environment, which holds the start up.
    await pair[0].call("/agents", { body: { id: "late", base_agent: "berth" } });
    const held = await triggersOf(pair[0]).create(
      { agent: "late", input: APPEND },
      { schedule: "0 9 2 1 *", environment_id },
    );
    await pair[0].call(`/triggers/${id}`, { method: "DELETE" });
    const blocker = await pair[0].run("$ sleep 600", { background: true, environment: environment_id });
    await pair[0].until(blocker.id, ({ type }) => type === "tool_started");

    const doomed = await start("2027-01-02T09:00Z");
    await eventually(() => triggersOf(doomed).history(held.id)).toHaveLength(1);
    await sleep(1000);
    expect((await triggersOf(doomed).history(held.id))[0].interaction_id).toBeUndefined();
    await Promise.all([doomed, ...pair].map((server) => server.stop("SIGKILL")));

    const heir = triggersOf(await start("2027-01-02T09:05Z"));
    const [execution] = await heir.settled(held.id, 1);
    expect(execution).toMatchObject({ status: "completed", scheduled_time: "2027-01-02T09:00:00Z" });
    expect(await heir.answerOf(execution)).toBe("2");
    expect(await heir.history(id)).toHaveLength(1);
  }, 180_000);

  test("berth deploy reaches the next run, and leaves the workspace alone", async () => {
    const { env, start } = await setUp();
    const server = await start();
    const triggers = triggersOf(server);
    const deploy = async (name) => {
      const folder = fileTree({
        "AGENTS.md": `---\nname: digest\n---\nUse ${name}.\n`,
        [`skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: Does.\n---\nDo.`,
        "workspace/log": `${name}\n`,
      });
      expect(await berth(["deploy", folder], { env })).toMatchObject({ code: 0 });
    };
    await deploy("old");
    const input = "$ echo run >> /workspace/log; tail -1 /.agents/AGENTS.md; ls /skills/; cat /.agents/workspace/log";
    const { id } = await triggers.create({ agent: "digest", input });
    expect(await triggers.answerOf(await triggers.runNow(id))).toBe("Use old.\nold\nold\nrun");
    await deploy("new");
    expect(await triggers.answerOf(await triggers.runNow(id))).toBe("Use new.\nnew\nold\nrun\nrun");
  }, 180_000);

  test("berth triggers works with no server, whose run waits for one", async () => {
    const { start, cli } = await setUp();
    const made = await cli(
      "create",
      "berth",
      APPEND,
      "--schedule",
      YEARLY,
      "--time-zone",
      "Europe/Paris",
      "--name",
      "Digest",
    );
    expect(made.stderr).toMatch(/1 July \d+ at 00:00 \(Europe\/Paris\)/);
    const id = made.stdout.trim();
    await cli("pause", id);
    expect((await cli("list")).stdout).toMatch(/Digest +berth +0 0 1 7 \* \(Europe\/Paris\) +paused/);
    expect((await cli("run", id)).stderr).toContain("queued");
    const again = await cli("run", id);
    expect([again.code > 0, again.stderr]).toEqual([true, expect.stringContaining("still going")]);

    await triggersOf(await start()).settled(id, 2);
    await cli("resume", id);
    expect(JSON.parse((await cli("get", id)).stdout).status).toBe("active");
    await cli("rm", id);
    expect((await cli("history", id)).stdout).toMatch(/skipped[\s\S]*by hand .* completed +v1_/);
  }, 180_000);
});
