import { expect, test } from "vitest";
import { chatDelta, chatEvents, flood, mockServer, writeEvents } from "../../test/support/mock-provider.ts";
import { mockOllama } from "../../test/support/mock-provider-ollama.ts";
import { drain, modelAt, user } from "../../test/support/mock-provider-wire.ts";
import { failureOfError } from "./failure.ts";

const { signal } = new AbortController();
const request = (tokens) => ({ system: "", tools: [], messages: [user("word".repeat(tokens))] });
const list = (fields) => ({
  data: [
    { id: "other", max_model_len: 7 },
    { id: "mock", ...fields },
  ],
});

test.for([
  ["vLLM", { "/v1/models": list({ max_model_len: 8192 }) }, 8192],
  ["OpenRouter", { "/v1/models": list({ context_length: 8192 }) }, 8192],
  ["Groq", { "/v1/models": list({ context_window: 8192 }) }, 8192],
  ["LM Studio", { "/v1/models": list({}), "/api/v0/models": list({ loaded_context_length: 8192 }) }, 8192],
  ["Ollama, for a copied model", { "/api/ps": { models: [{ name: "first:latest", context_length: 8192 }] } }, 8192],
  ["a server that gives nonsense", { "/v1/models": list({ context_length: "big" }), "/api/ps": [] }, undefined],
])("the window of %s", async ([, pages, window]) => {
  const model = modelAt(await mockServer((response) => response.end("{}"), pages));
  expect(await model.servedWindow(request(100), signal)).toBeUndefined();
  expect(await model.servedWindow(request(3000), signal)).toBe(window);
});

test.for(["small", "Small:latest", "registry.ollama.ai/library/small"])(
  "Ollama's list is matched with %s",
  async (id) => {
    expect(await modelAt(await mockOllama(4096, []), `ollama/${id}`).servedWindow(request(1), signal)).toBe(4096);
  },
);

test("a reply is cut where the server would begin to forget the prompt", async () => {
  const endless = (response) => flood(response, chatDelta({ content: "word" }));
  const model = modelAt(await mockServer(endless, { "/api/v0/models": list({ loaded_context_length: 4096 }) }));
  const { filledWindow, usage } = await drain(model.stream(request(3000), signal));
  expect([filledWindow, usage.input + usage.output]).toEqual([true, 4097]);
});

test("vLLM judges for itself a request that only the estimate finds too long", async () => {
  const answer = (response) => {
    writeEvents(response, chatEvents({ text: "Fits.", usage: { input: 3000, output: 2 } }));
    response.end();
  };
  const model = modelAt(await mockServer(answer, { "/v1/models": list({ max_model_len: 4096 }) }));
  expect(await drain(model.stream(request(5000), signal))).toMatchObject({ truncated: false });
});

test("Ollama's 500 about a missing user query is an overflow", () => {
  const responseBody = '{"error":{"message":"no user query found in messages","type":"api_error"}}';
  expect(failureOfError({ statusCode: 500, responseBody }, { provider: "ollama" })).toMatchObject({
    code: "context_too_long",
    attempts: 1,
    fix: expect.stringContaining("OLLAMA_CONTEXT_LENGTH"),
  });
});
