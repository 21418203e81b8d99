import { expect, test } from "vitest";
import { chatEvents, mockServer, writeEvents } from "../../test/support/mock-provider.ts";
import { drain, modelAt, user } from "../../test/support/mock-provider-wire.ts";

const { signal } = new AbortController();
const WINDOW = 32_768;
const listed = (fields) => ({ data: [{ id: "mock", ...fields }] });
const OLLAMA = { "/api/ps": { models: [{ name: "mock:latest", context_length: WINDOW }] } };

/** Each server's pages, and when it refuses what is too long. Otherwise it cuts that in silence. */
const SERVERS = {
  Ollama: [OLLAMA, (body) => body.truncate === false],
  "LM Studio": [
    { "/api/v0/models": listed({ loaded_context_length: WINDOW }) },
    (body) => body.messages.filter(({ role }) => role !== "system").length === 1,
  ],
  OpenRouter: [
    { "/v1/models": listed({ context_length: WINDOW, top_provider: {} }) },
    (body) => body.plugins?.some(({ id, enabled }) => id === "context-compression" && enabled === false),
  ],
};

async function ask([pages, refuses], ...messages) {
  const mock = await mockServer((response, body) => {
    const input = JSON.stringify(body.messages ?? "").match(/дом|\d/g)?.length ?? 0;
    if (input > WINDOW && refuses(body)) return response.writeHead(400).end('{"error":"over the context length"}');
    if (!body.stream) return response.end(JSON.stringify({ usage: { prompt_tokens: input } }));
    writeEvents(response, chatEvents({ text: "word ".repeat(500), usage: { input, output: 500 } }));
    response.end();
  }, pages);
  return drain(modelAt(mock).stream({ system: "Be brief.", tools: [], messages }, signal));
}

test.for(Object.keys(SERVERS))("%s decides what fits, and cuts nothing", async (name) => {
  const later = { role: "model", parts: [{ type: "text", text: "Go on." }] };
  for (const before of [[], [user("First."), later]]) {
    const send = (text) => ask(SERVERS[name], ...before, user(text));
    // By the estimate, the first leaves no room at all, and the second too little for the reply.
    for (const words of [19_500, 18_600]) expect(await send(" дом".repeat(words))).toMatchObject({ truncated: false });
    for (const word of [" дом", "7"]) {
      await expect(send(word.repeat(33_000))).rejects.toMatchObject({ code: "context_too_long" });
    }
  }
});

test("an Ollama that is too old to check is not sent what looks too long", async () => {
  const old = [{ ...OLLAMA, "/api/version": { version: "0.11.4" } }, () => false];
  await expect(ask(old, user(" дом".repeat(33_000)))).rejects.toThrow("Ollama 0.13 or newer");
});
