import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { chatDelta, chatEvents, mockServer, writeEvents } from "./support/mock-provider.ts";
import { mockOllama } from "./support/mock-provider-ollama.ts";
import { modelAt } from "./support/mock-provider-wire.ts";
import { sdkFor } from "./support/sdk.ts";
import { startServer } from "./support/server.ts";

let server;
let sdk;
beforeAll(async () => {
  server = await startServer({ compactAt: 8000 });
  sdk = sdkFor(server);
});
afterAll(() => server.close());

const isSummary = ({ tools }) => !tools?.length;
const shell = (code) => ({ calls: [{ name: "code_execution", arguments: { code } }] });
const prose = (step, words) => shell(`echo FACT-${step}; yes word | head -${words} | xargs`);
const typesOf = async ({ id }) => (await server.events(id)).map(({ type }) => type);
const endingIn = (reason, turn) => chatEvents(turn).with(turn.usage ? -3 : -2, chatDelta({}, reason));

/** Answers turns and summaries from two lists of streams, whose last items repeat. */
async function provider(turns, summaries) {
  const mock = await mockServer((response, body) => {
    const list = isSummary(body) ? summaries : turns;
    writeEvents(response, list.length > 1 ? list.shift() : list[0]);
    response.end();
  });
  server.use(modelAt(mock));
  return mock;
}

const NOTES = chatEvents({ text: "NOTES" });
const DONE = chatEvents({ text: "Done." });

describe("a bad summary", () => {
  const work = () => [chatEvents(prose(1, 2900), 1), chatEvents(prose(2, 2900), 2), DONE];

  test.for([
    ["empty", chatEvents({})],
    ["empty", chatEvents({ thought: "Hm.", text: " \n" })],
    ["cut off", chatEvents({ text: "The user wa", truncated: true, usage: { input: 4000, output: 8192 } })],
    ["cut off", chatEvents({ text: "The user wa", truncated: true })],
    ["refused", endingIn("content_filter", {})],
    ["refused", chatEvents({ text: "I'm sorry, but I can't help with that." })],
  ])("that is %s is tried three times, keeps the history, and pauses the run (%#)", async ([flaw, summary]) => {
    const summaries = [summary];
    const { requests } = await provider(work(), summaries);
    const run = await sdk.create("THE TASK");
    expect(run).toMatchObject({ status: "incomplete", errors: [{ code: "compaction_failed" }] });
    expect(run.errors[0].message).toContain(flaw);
    expect(requests.filter(({ body }) => isSummary(body))).toHaveLength(3);
    expect(await typesOf(run)).not.toContain("compaction");

    summaries[0] = NOTES;
    const later = requests.length;
    expect((await sdk.next(run, "continue")).status).toBe("completed");
    expect(JSON.stringify(requests[later].body)).toContain("FACT-1");
    expect(JSON.stringify(requests.at(-1).body)).toMatch(/THE TASK.*NOTES/);
  });

  test("that was cut off is asked for again, shorter, and the run goes on", async () => {
    const { requests } = await provider(work(), [chatEvents({ text: "The", truncated: true }), NOTES]);
    expect((await sdk.create("THE TASK")).status).toBe("completed");
    const [first, second] = JSON.stringify(requests).match(/(?<=at most )\d+(?= words)/g);
    expect(second).toBe(String(Math.ceil(first / 2)));
  });
});

describe("a window that fills in the middle of a reply", () => {
  const half = { text: "Half an ans", usage: { input: 3900, output: 196 } };

  test.for(["model_context_window_exceeded", "model_length", "length"])(
    "with the finish reason %s is compacted, and the run goes on",
    async (reason) => {
      await provider([chatEvents(prose(1, 2000)), endingIn(reason, half), DONE], [NOTES]);
      const run = await sdk.create("THE TASK");
      expect([run.status, run.output_text]).toEqual(["completed", "Done."]);
      expect(run.usage.total_output_tokens).toBeGreaterThan(196);
      expect(await typesOf(run)).toContain("compaction");
    },
  );

  test("and again after the compaction pauses the run, with what was written", async () => {
    await provider([chatEvents(prose(1, 2000)), endingIn("model_length", half)], [NOTES]);
    const run = await sdk.create("THE TASK");
    expect(run).toMatchObject({ status: "incomplete", output_text: half.text, errors: [{ code: "output_limit" }] });
    expect((await typesOf(run)).filter((type) => type === "compaction")).toHaveLength(1);
  });
});

describe("Ollama with a window of 4,096", () => {
  test.for([
    ["ollama/small", "prose", (step) => prose(step, 700)],
    ["ollama/small", "digits, which the estimate takes too lightly", () => shell("seq 10000 10700")],
    ["compatible/small", "prose", (step) => prose(step, 700)],
  ])("as %s never drops the task from a conversation of %s", async ([name, , turn]) => {
    let step = 0;
    const ollama = await mockOllama(4096, (prompt) =>
      isSummary(prompt) ? "NOTES" : ++step < 6 ? turn(step) : "Done.",
    );
    server.use(modelAt(ollama, name));
    const run = await sdk.create("THE TASK");
    expect(
      ollama.prompts.filter((prompt) => !isSummary(prompt) && !JSON.stringify(prompt).includes("THE TASK")),
    ).toHaveLength(0);
    expect([run.status, step]).toEqual(["completed", 6]);
  });

  test("goes on with a task that only the estimate finds too long", async () => {
    const task = " дом".repeat(2400);
    let step = 0;
    const ollama = await mockOllama(4096, (prompt) =>
      isSummary(prompt) ? "NOTES" : ++step < 2 ? shell("true") : "Done.",
    );
    server.use(modelAt(ollama, "ollama/small"));
    expect((await sdk.create(task)).output_text).toBe("Done.");
    expect(JSON.stringify(ollama.prompts.at(-1))).toContain(task.trim());
  });

  test.for(["word ", "1234 "])("is not sent a first task that is too long (%s)", async (word) => {
    const ollama = await mockOllama(4096, ["Done."]);
    server.use(modelAt(ollama, "ollama/small"));
    const { errors } = await sdk.create(word.repeat(word === "word " ? 4000 : 1000));
    expect(errors).toEqual([{ code: "context_too_long", message: expect.stringContaining("OLLAMA_CONTEXT_LENGTH") }]);
    expect(ollama.prompts).toEqual([]);
  });
});
