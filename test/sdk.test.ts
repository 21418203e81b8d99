import * as genai2 from "genai-2";
import * as genai3 from "genai-3";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ModelError } from "../src/models/model.ts";
import { scriptedModel } from "../src/models/scripted.ts";
import { API_KEY, collect, inline, startServer } from "./support/server.ts";
import { membersOf } from "./support/tar.ts";

const agent = "antigravity-preview-09-2026";
let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

describe.each([
  ["2", genai2],
  ["3", genai3],
])("@google/genai %s.x", (major, { GoogleGenAI }) => {
  const sdk = (apiKey = API_KEY) => new GoogleGenAI({ apiKey, httpOptions: { baseUrl: server.url } });
  const create = (input, more = {}) => sdk().interactions.create({ agent, input, environment: "remote", ...more });

  test("keeps conversation and files apart, in every mix", async () => {
    server.use();
    const write = "$ python -c 'print(0, 1, 1, 2, 3, 5)' > fibonacci.txt";
    const first = await create(write);
    expect(first.status).toBe("completed");
    const files = { environment: first.environment_id };
    const chat = { previous_interaction_id: first.id };

    expect((await create("$ cat fibonacci.txt", { ...files, ...chat })).output_text).toBe("0 1 1 2 3 5");
    expect((await create("again", { ...files, ...chat })).output_text).toBe(`You said: ${write} | again`);
    expect((await create("again", files)).output_text).toBe("You said: again");
    expect((await create("$ cat fibonacci.txt", files)).output_text).toBe("0 1 1 2 3 5");
    expect((await create("again", chat)).output_text).toBe(`You said: ${write} | again`);
    expect((await create("$ cat fibonacci.txt", chat)).output_text).toContain("No such file");

    const tar = await membersOf(await server.send(`/files/environment-${first.environment_id}:download?alt=media`));
    expect(tar["./fibonacci.txt"]).toBe("0 1 1 2 3 5\n");
    expect(Object.keys(tar).filter((name) => name.startsWith("./usr"))).toEqual([]);
  });

  test("saves an agent whose runs do not see each other's files", async () => {
    server.use();
    const id = `notes-${major}`;
    const base_environment = { type: "remote", sources: [inline("workspace/log", "base\n")] };
    const saved = await sdk().agents.create({ id, base_agent: agent, base_environment });
    expect(await sdk().agents.get(id)).toMatchObject({ id, base_agent: agent });
    expect((await sdk().agents.list()).agents.map((each) => each.id)).toContain(saved.id);

    for (const word of ["one", "two"]) {
      const run = await create(`$ echo ${word} >> /workspace/log; cat /workspace/log`, { agent: id });
      expect(run.output_text).toBe(`base\n${word}`);
    }
    await sdk().agents.delete(id);
    await expect(sdk().agents.get(id)).rejects.toMatchObject({ status: 404 });
  });

  test("streams the same steps that it stores", async () => {
    server.use();
    const input = '$ echo hello\n! write_file {"path": "a.txt", "content": "A"}';
    const events = await collect(await create(input, { stream: true }));
    const { interaction } = events.at(-1);
    expect(events.map((event) => event.event_type).join(" ")).toMatch(
      /^interaction.created interaction.status_update (step.start (step.delta )+step.stop )+interaction.completed$/,
    );

    const deltas = (index) =>
      events.filter((e) => e.event_type === "step.delta" && e.index === index).map((e) => e.delta);
    const starts = events.filter((event) => event.event_type === "step.start").map(({ step }) => step.type);
    expect(starts).toEqual([
      "thought",
      "code_execution_call",
      "code_execution_result",
      "function_call",
      "function_result",
      "model_output",
    ]);
    const { steps } = interaction;
    expect(steps.map(({ type }) => type)).toEqual(starts);
    expect(
      deltas(0)
        .map(({ content }) => content.text)
        .join(""),
    ).toBe(steps[0].summary[0].text);
    expect(deltas(1)[0].arguments).toEqual({ language: "bash", code: "echo hello" });
    expect(steps[2]).toMatchObject({ ...deltas(2)[0], call_id: steps[1].id, result: "hello\n", is_error: false });
    expect(JSON.parse(deltas(3)[0].arguments)).toEqual(steps[3].arguments);
    expect(
      deltas(5)
        .map(({ text }) => text)
        .join(""),
    ).toBe(steps[5].content[0].text);

    const stored = await sdk().interactions.get(interaction.id);
    expect(stored.steps).toEqual([{ type: "user_input", content: [{ type: "text", text: input }] }, ...steps]);
    expect(stored.usage).toEqual(events.findLast((event) => event.event_type === "step.stop").usage);

    await sdk().interactions.delete(interaction.id);
    await expect(sdk().interactions.get(interaction.id)).rejects.toMatchObject({ status: 404 });
  });

  test("gets a failed run as a result, and does not run it again", async () => {
    const model = server.use(
      scriptedModel(() => {
        throw new ModelError("service_unavailable", "The provider is down.");
      }),
    );
    expect(await create("hi")).toMatchObject({ status: "failed", errors: [{ message: "The provider is down." }] });
    expect(model.requests).toHaveLength(1);
  });

  test("is told what is left out", async () => {
    await expect(create("hi", { agent: "deep-research-preview-04-2026" })).rejects.toThrow(/^400 .*not support/);
    await expect(create("hi", { agent: "antigravity-preview-01-2031" })).rejects.toThrow(/^400 .*not support/);
    await expect(create("hi", { agent: "missing" })).rejects.toMatchObject({ status: 404 });
    const fromAgent = await server.call("/agents/templates", { body: { id: "copy", from_agent: "notes" } });
    expect(fromAgent).toMatchObject({
      http: 400,
      error: { message: expect.stringContaining("templates from agents") },
    });

    server.use();
    const own = await sdk().agents.create({ id: `deep-research-${major}`, base_agent: agent });
    expect((await create("hi", { agent: own.id })).status).toBe("completed");
  });

  test("raises the SDK's own errors", async () => {
    await expect(sdk("wrong").interactions.create({ agent, input: "hi" })).rejects.toMatchObject({ status: 401 });
    await expect(create("hi", { generation_config: { temperature: 0 } })).rejects.toThrow(/^400 .*sampling/);
    await expect(create("hi", { environment: "missing" })).rejects.toMatchObject({ status: 404 });
  });
});
