import { afterAll, beforeAll, expect, test } from "vitest";
import { scriptedModel } from "../src/models/scripted.ts";
import { sdkFor } from "./support/sdk.ts";
import { collect, startServer } from "./support/server.ts";

let server;
let sdk;
/** For each task, how often the model was asked after the results, and what it waits for before it replies. */
const work = new Map();
beforeAll(async () => {
  server = await startServer();
  sdk = sdkFor(server);
  server.use(
    scriptedModel(async ({ messages }) => {
      if (messages.length === 1) return { calls: [1, 2].map((seat) => ({ name: "book", arguments: { seat } })) };
      if (messages.at(-1).role === "user") return "A branch.";
      const task = work.get(messages[0].content[0].text);
      task.runs += 1;
      await task.gate;
      return "Booked.";
    }),
  );
});
afterAll(() => server.close());

async function waitingRun({ isHeld = false } = {}) {
  const [name, task] = [`Task ${work.size}`, { runs: 0 }];
  if (isHeld) task.gate = new Promise((resolve) => (task.release = resolve));
  work.set(name, task);
  const run = await sdk.create(name, { tools: [{ type: "function", name: "book" }] });
  const results = (result = "ok") => run.steps.map(({ id }) => ({ type: "function_result", call_id: id, result }));
  return { run, task, results };
}

test("the same answer gets the same interaction, however and whenever it is sent", async () => {
  const { run, task, results } = await waitingRun({ isHeld: true });
  const blocking = Promise.all([sdk.next(run, results()), sdk.next(run, results().reverse())]);
  const streamed = sdk.next(run, results(), { stream: true }).then(collect);
  const meanwhile = [
    await sdk.next(run, results(), { background: true }),
    await server.call(`/berth/v1/interactions/${run.id}/follow-ups`, { body: { input: results() } }),
  ];
  task.release();
  const ended = [...(await blocking), (await streamed).at(-1).interaction, await sdk.next(run, results())];
  expect(new Set([...meanwhile, ...ended].map(({ id }) => id)).size).toBe(1);
  expect(ended.map(({ status }) => status)).toEqual(Array(4).fill("completed"));
  expect(task.runs).toBe(1);
});

test("the order of a result's keys does not matter, but that of a list and every digit do", async () => {
  const { run, results } = await waitingRun();
  const { id } = await sdk.next(run, results({ a: [1, { b: 2, c: 3 }], d: 4 }));
  expect((await sdk.next(run, results({ d: 4, a: [1, { c: 3, b: 2 }] }))).id).toBe(id);
  await expect(sdk.next(run, results({ a: [{ b: 2, c: 3 }, 1], d: 4 }))).rejects.toMatchObject({ status: 409 });

  const other = await waitingRun();
  await sdk.next(other.run, other.results("9007199254740993"));
  await expect(sdk.next(other.run, other.results("9007199254740992"))).rejects.toMatchObject({ status: 409 });
});

test("of two different answers at once, one is a 409 that names the other", async () => {
  const { run, task, results } = await waitingRun();
  const tries = await Promise.allSettled(["yes", "no"].map((result) => sdk.next(run, results(result))));
  const { id } = tries.find(({ value }) => value).value;
  expect(tries.find(({ reason }) => reason)?.reason).toMatchObject({
    status: 409,
    message: expect.stringContaining(id),
  });
  await sdk.interactions.delete(id);
  for (const result of ["yes", "no"])
    await expect(sdk.next(run, results(result))).rejects.toMatchObject({ status: 409 });
  expect(task.runs).toBe(1);
});

test("text branches from a waiting run, and neither uses up its answer nor is refused after it", async () => {
  const { run, results } = await waitingRun();
  const texts = [];
  for (const input of ["Never mind.", results(), "Never mind."]) texts.push((await sdk.next(run, input)).output_text);
  expect(texts).toEqual(["A branch.", "Booked.", "A branch."]);
});

test("after a dropped connection a retry finds its run alive, and a run that nobody retries is cancelled", async () => {
  const [retried, left] = [await waitingRun({ isHeld: true }), await waitingRun({ isHeld: true })];
  for (const { run, task, results } of [retried, left]) {
    const connection = new AbortController();
    const body = { agent: "berth", previous_interaction_id: run.id, input: results() };
    await server.send("/interactions", { body, signal: connection.signal });
    await expect.poll(() => task.runs).toBe(1);
    connection.abort();
  }
  const retry = sdk.next(retried.run, retried.results());
  const { interactions } = await server.call(`/berth/v1/interactions?previous_interaction_id=${left.run.id}`);
  expect((await server.ended(interactions[0].id)).status).toBe("cancelled");
  retried.task.release();
  expect([(await retry).output_text, retried.task.runs]).toEqual(["Booked.", 1]);
});
