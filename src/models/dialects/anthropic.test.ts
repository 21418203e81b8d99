import { expect, test } from "vitest";
import { call, httpError, IMAGE, KEY, result, said, user, wire } from "../../../test/support/mock-provider-wire.ts";

const MODEL = "anthropic/claude-sonnet-5-5";
const usage = { input_tokens: 10, cache_read_input_tokens: 80, cache_creation_input_tokens: 10 };
const message = (stop_reason, ...blocks) => [
  { type: "message_start", message: { id: "msg_1", usage } },
  ...blocks.flatMap(([content_block, ...deltas], index) => [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ]),
  {
    type: "message_delta",
    delta: { stop_reason },
    usage: { output_tokens: 30, output_tokens_details: { thinking_tokens: 20 } },
  },
  { type: "message_stop" },
];
const text = (text) => [
  { type: "text", text: "" },
  { type: "text_delta", text },
];
const thinking = (thinking, signature) => [
  { type: "thinking", thinking: "" },
  { type: "thinking_delta", thinking },
  { type: "signature_delta", signature },
];
const toolUse = (id, partial_json, name = "read_file") => [
  { type: "tool_use", id, name },
  { type: "input_json_delta", partial_json },
];
const DONE = message("end_turn", text("Done."));
const error = (type, message) => ({ type: "error", error: { type, message } });

test("input counts cache reads and writes", async () => {
  const { ask, requests } = await wire(MODEL, [DONE]);
  expect(await ask()).toMatchObject({
    chunks: [{ type: "text", text: "Done." }],
    usage: { input: 100, cached: 80, output: 10, thought: 20 },
  });
  expect(requests[0]).toMatchObject({ path: "/v1/messages", headers: { "x-api-key": KEY }, body: { stream: true } });
});

test("signed, empty and redacted thinking goes back unchanged", async () => {
  const redacted = { type: "redacted_thinking", data: "opaque" };
  const first = message(
    "tool_use",
    thinking("Hmm", "s1"),
    thinking("", "s2"),
    [redacted],
    toolUse("toolu_1", '{"path":"a"}'),
  );
  const { ask, requests } = await wire(MODEL, [first, DONE]);
  await ask({ messages: [user("Hello"), said(...(await ask()).parts), result("toolu_1", "text")] });
  expect(requests[1].body.messages[1].content).toEqual([
    { type: "thinking", thinking: "Hmm", signature: "s1" },
    { type: "thinking", thinking: "", signature: "s2" },
    redacted,
    { type: "tool_use", id: "toolu_1", name: "read_file", input: { path: "a" } },
  ]);
});

test("our code_execution is not taken for Anthropic's tool of that name", async () => {
  const { ask, requests } = await wire(MODEL, [
    message("tool_use", toolUse("toolu_1", '{"code":"ls"}', "code_execution")),
  ]);
  const tools = [{ name: "code_execution", description: "Runs code.", parameters: { type: "object" } }];
  await ask({ tools, messages: [user("Hello"), said(...(await ask({ tools })).parts), result("toolu_1")] });
  expect(requests[1].body.messages[1].content).toEqual([
    { type: "tool_use", id: "toolu_1", name: "code_execution", input: { code: "ls" } },
  ]);
});

test("another model's history has no unsigned thinking, blank text or odd ids", async () => {
  const { ask, requests } = await wire(MODEL, [DONE]);
  const thought = { type: "thought", text: "Hmm" };
  const id = "functions.read_file:0";
  await ask({ messages: [user("A", ""), said(thought), user("B"), said(thought, "\n", call(id)), result(id, "")] });
  const [asked, replied, answered] = requests[0].body.messages;
  expect(asked.content).toMatchObject([{ text: "A\n\nB" }]);
  expect(replied.content).toMatchObject([{ type: "tool_use", id: expect.stringMatching(/^[\w-]+$/) }]);
  expect(answered.content).toMatchObject([{ tool_use_id: replied.content[0].id, content: "(no output)" }]);
});

test("cache breakpoints sit on the system prompt and the ends of the last two requests", async () => {
  const { ask, requests } = await wire(MODEL, [DONE]);
  await ask({ messages: [user("Go"), said(call("a")), result("a", "1"), said(call("b")), result("b", "2")] });
  const { system, messages } = requests[0].body;
  expect(system[0].cache_control).toEqual({ type: "ephemeral" });
  expect(messages.map(({ content }) => "cache_control" in content.at(-1))).toEqual([false, false, true, false, true]);
});

test("images travel in user messages and tool results, and errors are flagged", async () => {
  const { ask, requests } = await wire(MODEL, [DONE]);
  const failed = result("b", "No such file");
  failed.result.is_error = true;
  await ask({ messages: [user(IMAGE), said(call("a"), call("b")), result("a", IMAGE), failed] });
  const image = { type: "image", source: { media_type: "image/png", data: IMAGE.data } };
  expect(requests[0].body.messages[0].content).toMatchObject([image]);
  expect(requests[0].body.messages[2].content).toMatchObject([
    { content: [{ type: "text" }, image] },
    { is_error: true },
  ]);
});

const ADAPTIVE = { type: "adaptive", display: "summarized" };
test.for([
  ["claude-sonnet-5-5", 1, 1, { ...ADAPTIVE, block_binding: { prefix_mismatch_behavior: "drop_block" } }],
  ["claude-opus-4-7", 10_000_000, 128_000, ADAPTIVE],
  ["claude-haiku-4-5-20251001", undefined, 64_000, { type: "enabled", budget_tokens: 10_000 }],
  ["claude-sonnet-4-20250514", 3000, 3000, { type: "enabled", budget_tokens: 1500 }],
  ["claude-haiku-4-5", 100, 100, undefined],
  ["claude-3-haiku-20240307", 100_000, 4096, undefined],
])(
  "%s with a limit of %s sends max_tokens %s and thinking that fits",
  async ([id, maxOutputTokens, sent, thinking]) => {
    const { ask, requests } = await wire(`anthropic/${id}`, [DONE]);
    await ask({ maxOutputTokens });
    expect([requests[0].body.max_tokens, requests[0].body.thinking]).toEqual([sent, thinking]);
  },
);

test("a thinking budget waits for the end of a turn that began without thinking", async () => {
  const { ask, requests } = await wire("anthropic/claude-haiku-4-5", [DONE]);
  const messages = [user("Go"), said(call("a")), result("a", "1")];
  await ask({ messages });
  await ask({ messages: [...messages, said("Done."), user("More")] });
  expect(requests.map(({ body }) => body.thinking?.type)).toEqual([undefined, "enabled"]);
});

test("an empty reply ends the turn after tool results, and only then", async () => {
  const { ask } = await wire(MODEL, [message("end_turn")]);
  expect(await ask({ messages: [user("Go"), said(call("a")), result("a", "1")] })).toMatchObject({
    parts: [],
    retries: [],
  });
  await expect(ask()).rejects.toMatchObject({ code: "empty_reply" });
});

test.for(['{"path":"a', ""])("a call cut short at %j is dropped, and the one before it kept", async (cut) => {
  const { ask } = await wire(MODEL, [message("max_tokens", toolUse("a", '{"path":"a"}'), toolUse("b", cut))]);
  expect(await ask()).toMatchObject({ truncated: true, parts: [{ id: "a" }] });
});

test("overload is retried as a 529, as a first event and midway, and so is a stream with no end", async () => {
  const overloaded = error("overloaded_error", "Overloaded");
  const half = DONE.slice(0, 3);
  const { ask } = await wire(MODEL, [half, httpError(529, overloaded), [overloaded], [...half, overloaded], DONE]);
  const { parts, retries } = await ask();
  expect(parts).toMatchObject([{ text: "Done." }]);
  expect(retries).toHaveLength(4);
});

test.for([
  [
    "context_too_long",
    httpError(400, error("invalid_request_error", "prompt is too long: 213462 tokens > 200000 maximum")),
  ],
  [
    "payment_required",
    httpError(400, error("invalid_request_error", "Your credit balance is too low to access the API.")),
  ],
  [
    "quota_exceeded",
    httpError(400, error("invalid_request_error", "You have reached your specified API usage limits.")),
  ],
  ["quota_exceeded", httpError(429, error("rate_limit_error", "You have reached your API usage limits."))],
  ["content_blocked", message("refusal")],
])("fails at once with %s", async ([code, answer]) => {
  const { ask, requests } = await wire(MODEL, [answer]);
  await expect(ask()).rejects.toMatchObject({ code });
  expect(requests).toHaveLength(1);
});

test("when the images are too many, the earlier ones go first, and the newest only if that does not help", async () => {
  const reason = "At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels";
  const refused = httpError(400, error("invalid_request_error", reason));
  const { ask, requests } = await wire(MODEL, [refused, refused, DONE]);
  const look = (id) => [said(call(id)), result(id, IMAGE)];
  await ask({ messages: [user(IMAGE), ...look("a"), ...look("b"), said(call("c")), result("c", "text")] });
  const withImages = ({ body }) =>
    body.messages.flatMap((message, index) => (JSON.stringify(message).includes(IMAGE.data) ? index : []));
  expect(requests.map(withImages)).toEqual([[0, 2, 4], [0, 4], [0]]);
});

test("thinking whose signature is refused is left out", async () => {
  const refused = httpError(
    400,
    error("invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block"),
  );
  const { ask, requests } = await wire(MODEL, [message("end_turn", thinking("Hmm", "s1"), text("Hi")), refused, DONE]);
  await ask({ messages: [user("Hello"), said(...(await ask()).parts), user("More")] });
  expect(requests[2].body.messages[1].content).toEqual([{ type: "text", text: "Hi" }]);
});
