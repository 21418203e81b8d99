import { readFileSync } from "node:fs";
import { join } from "node:path";
import { GoogleGenAI } from "genai-3";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { scriptedModel } from "../src/models/scripted.ts";
import { textOf } from "../src/protocol/conversation.ts";
import { API_KEY, collect, frames, startServer } from "./support/server.ts";

let server;
let ai;
beforeAll(async () => {
  server = await startServer();
  ai = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } });
});
beforeEach(() => void server.use());
afterAll(() => server.close());

const base = { agent: "berth", environment: "remote" };

describe("a background run", () => {
  test("answers at once, and is polled to its end", async () => {
    const started = await ai.interactions.create({ ...base, input: "$ echo hi", background: true });
    expect(started).toMatchObject({ status: "in_progress", environment_id: expect.any(String) });
    await server.ended(started.id);
    expect(await ai.interactions.get(started.id)).toMatchObject({ status: "completed", output_text: "hi" });
  });

  test("is cancelled with all of its processes, and twice is harmless", async () => {
    const model = server.use();
    const input = "$ setsid sleep 601 >/dev/null 2>&1 &\n$ sleep 602\n$ touch /never";
    const { id, environment_id } = await server.run(input, { background: true });
    await server.until(id, (event) => event.call?.arguments.code === "sleep 602");
    expect((await server.run("next", { previous_interaction_id: id })).http).toBe(400);
    expect(await ai.interactions.cancel(id)).toMatchObject({ status: "cancelled" });
    expect(await server.call(`/interactions/${id}:cancel`, { method: "POST" })).toMatchObject({ status: "cancelled" });
    expect(model.requests).toHaveLength(1);

    const look = "$ cat /proc/[0-9]*/comm 2>/dev/null | grep -c '^sleep'; ls /never 2>&1; true";
    const after = await server.run(look, { previous_interaction_id: id, environment: environment_id });
    expect(after.answer).toMatch(/^0\nls: cannot access/);
    expect(JSON.stringify(model.requests[1].messages)).toContain("was not run");
  });

  test("is cancelled in the middle of a model call", async () => {
    const model = server.use(scriptedModel(() => new Promise(() => {})));
    const { id } = await server.run("think", { background: true });
    await expect.poll(() => model.requests.length).toBe(1);
    expect(await ai.interactions.cancel(id)).toMatchObject({ status: "cancelled", errors: [{ code: "CANCELLED" }] });
  });

  test("outlives its stream, which resumes after any event with no gap or repeat", async () => {
    const body = { ...base, input: "$ sleep 1; echo one\n$ echo two", background: true, stream: true };
    const before = [];
    for await (const event of frames(await server.send("/interactions", { body }))) if (before.push(event) === 3) break;
    const { id } = before[0].interaction;
    const rest = await collect(await ai.interactions.get(id, { stream: true, last_event_id: before[2].event_id }));
    expect(rest.at(-1).interaction.status).toBe("completed");

    const replay = async (query) => collect(frames(await server.send(`/interactions/${id}?stream=true${query}`)));
    const whole = await replay("");
    expect([...before, ...rest].map(({ event_id }) => event_id)).toEqual(whole.map(({ event_id }) => event_id));
    for (const [index, { event_id }] of whole.entries()) {
      expect(await replay(`&last_event_id=${event_id}`)).toEqual(whole.slice(index + 1));
    }
  });

  test("is not held up by a reader that reads nothing", async () => {
    server.use(scriptedModel([{ text: "x".repeat(30_000_000), usage: { output: 1 } }]));
    const { id } = await server.run("talk", { background: true });
    const stalled = await server.send(`/interactions/${id}?stream=true`);
    expect((await server.ended(id)).status).toBe("completed");
    await stalled.body.cancel();
  });
});

test("store: false leaves no trace in the database, and cannot be continued", async () => {
  const own = await startServer();
  onTestFinished(() => own.close());
  const run = await own.run("unstored-words", { store: false });
  expect(run.answer).toContain("unstored-words");
  const streamed = await collect(
    frames(await own.send("/interactions", { body: { ...base, input: "unstored-words", store: false, stream: true } })),
  );
  expect(streamed.at(-1).interaction.status).toBe("completed");
  expect((await own.call(`/interactions/${run.id}`)).http).toBe(404);
  expect((await own.run("more", { previous_interaction_id: run.id })).http).toBe(404);
  expect((await own.run("x", { store: false, background: true })).http).toBe(400);

  await own.run("stored-words");
  const file = join(own.dataDir, "private/berth.db");
  const { default: Libsql } = await import("libsql");
  const db = new Libsql(file);
  db.exec("pragma wal_checkpoint(truncate)");
  db.close();
  expect(readFileSync(file, "latin1").match(/(un)?stored-words/g)).not.toContain("unstored-words");
  expect(readFileSync(file, "latin1")).toContain("stored-words");
});

test("past the cap runs queue, and a full queue is a 429", async () => {
  const small = await startServer({ maxRuns: 1, maxQueuedRuns: 2 });
  onTestFinished(() => small.close());
  const runs = [];
  for (const input of ["$ sleep 600", "$ echo never", "$ echo third"])
    runs.push(await small.run(input, { background: true }));
  expect(await small.run("fourth")).toMatchObject({ http: 429, error: { code: "too_many_requests" } });
  await small.until(runs[2].id, ({ code }) => code === "queued");

  expect(await small.call(`/interactions/${runs[1].id}/cancel`, { method: "POST" })).toMatchObject({
    status: "cancelled",
    usage: { total_tokens: 0 },
  });
  await small.call(`/interactions/${runs[0].id}/cancel`, { method: "POST" });
  expect((await small.ended(runs[2].id)).status).toBe("completed");
});

describe("client functions", () => {
  const tools = [
    { type: "code_execution" },
    { type: "function", name: "weather", parameters: { type: "object", properties: { city: { type: "string" } } } },
  ];
  const input = '! weather {"city": "Oslo"}\n$ echo ran\n! weather {"city": "Lima"}';
  const pending = ({ steps }) => steps.filter(({ type }) => type === "function_call");

  test("make the round trip through the SDK", async () => {
    const model = server.use();
    const first = await ai.interactions.create({ ...base, input, tools });
    expect(first.status).toBe("requires_action");
    const [oslo, lima] = pending(first);
    expect(oslo).toMatchObject({ name: "weather", arguments: { city: "Oslo" } });

    const second = await ai.interactions.create({
      agent: "berth",
      previous_interaction_id: first.id,
      input: [
        { type: "function_result", call_id: lima.id, name: "weather", result: { degrees: 25, wind: null } },
        { type: "function_result", call_id: oslo.id, name: "weather", result: "cold " },
      ],
    });
    expect(second).toMatchObject({
      output_text: 'cold ran\n{"degrees":25,"wind":null}',
      environment_id: first.environment_id,
    });
    expect(model.requests[1].tools).toEqual(model.requests[0].tools);
    expect((await ai.interactions.get(second.id)).steps[0]).toMatchObject({
      type: "function_result",
      call_id: lima.id,
    });
  });

  test("refuse results that do not match, and tell the model when none came", async () => {
    const model = server.use();
    const first = await server.run(input, { tools });
    const answer = (...ids) =>
      server.run(
        ids.map((call_id) => ({ type: "function_result", call_id, result: "" })),
        { previous_interaction_id: first.id },
      );
    const [oslo, lima] = pending(first);
    expect((await answer(oslo.id)).error.message).toContain(lima.id);
    expect((await answer(oslo.id, oslo.id)).error.message).toMatch(/answered twice/);
    expect((await server.run([{ type: "function_result", call_id: "a", result: 1 }])).error.message).toMatch(
      /requires_action/,
    );
    expect((await server.run("x", { tools: [{ type: "function", name: "read_file" }] })).error.message).toMatch(
      /Rename/,
    );

    await server.run("Forget it.", { previous_interaction_id: first.id });
    expect(textOf(model.requests.at(-1).messages[2].result.content)).toMatch(/no result/);
  });
});
