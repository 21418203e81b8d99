import { expect, test } from "vitest";
import { call, httpError, IMAGE, KEY, result, said, user, wire } from "../../../test/support/mock-provider-wire.ts";

const MODEL = "openai/gpt-5.6";
const usage = {
  input_tokens: 100,
  input_tokens_details: { cached_tokens: 64 },
  output_tokens: 30,
  output_tokens_details: { reasoning_tokens: 20 },
};
const item = (item, events = [], finished = {}) => [
  { type: "response.output_item.added", output_index: 0, item },
  ...events.map((event) => ({ item_id: item.id, output_index: 0, ...event })),
  { type: "response.output_item.done", output_index: 0, item: { ...item, ...finished } },
];
const text = (delta) => item({ type: "message", id: "msg_1" }, [{ type: "response.output_text.delta", delta }]);
const summary = (delta, summary_index) =>
  ["part.added", "text.delta", "part.done"].map((step) => ({
    type: `response.reasoning_summary_${step}`,
    summary_index,
    delta,
  }));
const reasoning = (...texts) =>
  item({ type: "reasoning", id: "rs_1" }, texts.flatMap(summary), { encrypted_content: "sealed" });
const functionCall = (given, status = "completed") =>
  item({ type: "function_call", id: "fc_1", call_id: "call_1", name: "read_file", arguments: "" }, [], {
    arguments: given,
    status,
  });
const COMPLETED = { type: "response.completed", response: { usage } };
const DONE = [...text("Done."), COMPLETED];
const refusal = (status, code, message) =>
  httpError(status, { error: { code, message, type: "invalid_request_error" } });

test("stores nothing, asks for encrypted reasoning and summaries, and keeps optional arguments optional", async () => {
  const { ask, requests } = await wire(MODEL, [DONE]);
  expect(await ask()).toMatchObject({
    chunks: [{ text: "Done." }],
    usage: { input: 100, cached: 64, output: 10, thought: 20 },
  });
  expect(requests[0]).toMatchObject({
    path: "/v1/responses",
    headers: { authorization: `Bearer ${KEY}` },
    body: {
      store: false,
      include: ["reasoning.encrypted_content"],
      reasoning: { summary: "auto" },
      tools: [{ strict: false }],
    },
  });
});

test.for([[[]], [["First", "Second"]]])(
  "reasoning with the summaries %j goes back as one encrypted item",
  async ([texts]) => {
    const { ask, requests } = await wire(MODEL, [
      [...reasoning(...texts), ...functionCall('{"path":"a"}'), COMPLETED],
      DONE,
    ]);
    await ask({ messages: [user("Hello"), said(...(await ask()).parts), result("call_1", "text")] });
    const [first, second] = requests.map(({ body }) => body);
    expect(second.input.slice(2)).toMatchObject([
      { type: "reasoning", encrypted_content: "sealed", summary: texts.map((text) => ({ text })) },
      { type: "function_call", call_id: "call_1", arguments: '{"path":"a"}' },
      { type: "function_call_output", call_id: "call_1", output: "text" },
    ]);
    expect(second.input.slice(0, 2)).toEqual(first.input);
    expect(second.prompt_cache_key).toBe(first.prompt_cache_key);
  },
);

test("reasoning with nothing after it is not sent back", async () => {
  const incomplete = {
    type: "response.incomplete",
    response: { usage, incomplete_details: { reason: "max_output_tokens" } },
  };
  const { ask, requests } = await wire(MODEL, [
    [...reasoning("Hmm"), ...functionCall('{"pa', "incomplete"), incomplete],
    DONE,
  ]);
  const cut = await ask({ maxOutputTokens: 3 });
  expect(cut).toMatchObject({ truncated: true, parts: [{ type: "thought" }] });
  expect(requests[0].body.max_output_tokens).toBe(16);
  await ask({ messages: [user("Hello"), said(...cut.parts), user("Go on")] });
  expect(requests[1].body.input.map(({ role }) => role)).toEqual(["developer", "user"]);
});

test("images travel in user messages and tool results", async () => {
  const { ask, requests } = await wire(MODEL, [DONE]);
  await ask({ messages: [user(IMAGE), said(call("a")), result("a", IMAGE)] });
  const image = { type: "input_image", image_url: `data:image/png;base64,${IMAGE.data}` };
  expect(requests[0].body.input[1].content).toMatchObject([image]);
  expect(requests[0].body.input[3].output[1]).toMatchObject(image);
});

test("an organisation that may not have summaries goes without", async () => {
  const { ask, requests } = await wire(MODEL, [
    refusal(400, "unsupported_value", "Your organization must be verified to generate reasoning summaries."),
    DONE,
  ]);
  await ask();
  expect(requests.map(({ body }) => body.reasoning?.summary)).toEqual(["auto", undefined]);
});

test("a stream that is cut, or fails midway, is retried", async () => {
  const failed = {
    type: "response.failed",
    sequence_number: 4,
    response: { error: { code: "server_error", message: "Oops" } },
  };
  const { ask } = await wire(MODEL, [functionCall('{"path":"a"}'), [...text("Half"), failed], DONE]);
  expect(await ask()).toMatchObject({
    parts: [{ text: "Done." }],
    retries: [{}, { reason: expect.stringContaining("Oops") }],
  });
});

test.for([
  ["quota_exceeded", refusal(429, "insufficient_quota", "You exceeded your current quota.")],
  [
    "context_too_long",
    refusal(
      429,
      "rate_limit_exceeded",
      "Request too large for gpt-5.6 in organization org-a on tokens per min (TPM): Limit 30000, Requested 37313.",
    ),
  ],
  ["context_too_long", refusal(400, null, "Input tokens exceed the configured limit of 272000 tokens.")],
  ["model_not_found", refusal(404, "model_not_found", "The model does not exist.")],
  [
    "context_too_long",
    [
      {
        type: "error",
        sequence_number: 1,
        error: {
          type: "invalid_request_error",
          code: "context_length_exceeded",
          message: "Your input exceeds the context window of this model.",
        },
      },
    ],
  ],
])("fails at once with %s", async ([code, answer]) => {
  const { ask, requests } = await wire(MODEL, [answer]);
  await expect(ask()).rejects.toMatchObject({ code });
  expect(requests).toHaveLength(1);
});

test("every array in a schema has items, and a description that was cut is well formed", async () => {
  const { ask, requests } = await wire(MODEL, [DONE]);
  const schema = (items) => ({
    type: "object",
    properties: {
      default: { type: ["array", "null"], ...items },
      rows: { anyOf: [{ type: "array", items: { type: "array", ...items } }, true] },
      kind: { const: { type: "array" } },
    },
    $defs: { list: { type: "array", ...items } },
  });
  await ask({ tools: [{ name: "put", description: "Puts \ud83d", parameters: schema({}) }] });
  const [{ description, parameters }] = requests[0].body.tools;
  expect([description, parameters]).toEqual(["Puts \ufffd", schema({ items: {} })]);
});

test.for(["multi_tool_use.parallel", "ls -l ".repeat(50), ""])(
  "a name that a model made up goes back in a form that is accepted (%#)",
  async (name) => {
    const { ask, requests } = await wire(MODEL, [DONE]);
    await ask({ messages: [user("Go"), said({ ...call("a"), name }), result("a", "No such tool")] });
    expect(requests[0].body.input[2].name).toMatch(/^[\w-]{1,64}$/);
  },
);

const failing = (code, message) => [
  { type: "response.failed", sequence_number: 1, response: { error: { code, message } } },
];

const UNREADABLE = ["invalid_encrypted_content", "The encrypted content for item rs_1 could not be verified."];
test.for([
  ["a 400", refusal(400, ...UNREADABLE)],
  ["a stream", failing(...UNREADABLE)],
])("reasoning that another account sealed is left out when %s says so", async ([, refused]) => {
  const { ask, requests } = await wire(MODEL, [[...reasoning("Hmm"), ...DONE], refused, DONE]);
  await ask({ messages: [user("Hello"), said(...(await ask()).parts), user("More")] });
  expect(requests.map(({ body }) => JSON.stringify(body.input).includes("sealed"))).toEqual([false, true, false]);
});

test("a rate limit inside a stream is waited out for as long as its message says", async () => {
  const limited = (wait) =>
    failing("rate_limit_exceeded", `Rate limit reached. Please try again in ${wait}. Visit us.`);
  const { ask } = await wire(MODEL, [limited("20ms"), limited("0.02s"), limited("1h2m3.5s")]);
  await expect(ask()).rejects.toMatchObject({
    code: "rate_limit_exceeded",
    message: expect.stringMatching(/after 3 attempts.*wait of 3724 s/),
  });
});
