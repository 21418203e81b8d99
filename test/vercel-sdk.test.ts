import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { API_KEY, collect, inline, startServer } from "./support/server.ts";

let server;
let google;
beforeAll(async () => {
  server = await startServer();
  google = createGoogleGenerativeAI({ apiKey: API_KEY, baseURL: `${server.url}/v1beta` });
});
afterAll(() => server.close());

const agent = "antigravity-preview-05-2026";

async function streamed(options) {
  const result = streamText(options);
  const parts = await collect(result.fullStream);
  expect(parts.filter(({ type }) => type === "error")).toEqual([]);
  const names = ["text", "content", "finishReason", "usage", "providerMetadata"];
  return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await result[name]])));
}

describe.each([
  ["generateText", generateText, false],
  ["generateText in the background", generateText, true],
  ["streamText", streamed, false],
  ["streamText in the background", streamed, true],
])("%s", (_, generate, background) => {
  const ask = (prompt, options = {}, more = {}) =>
    generate({
      model: google.interactions({ agent }),
      prompt,
      providerOptions: { google: { environment: "remote", background, ...options } },
      ...more,
    });

  test("runs an agent, and continues its conversation", async () => {
    const environment = { type: "remote", sources: [inline("workspace/note", "hello")] };
    const command = "$ cat /workspace/note";
    const first = await ask(command, { environment }, { tools: { code_execution: google.tools.codeExecution({}) } });
    expect([first.text, first.finishReason]).toEqual(["hello", "stop"]);
    expect(first.content).toMatchObject([
      { type: "reasoning", text: "I will do as asked." },
      { type: "tool-call", toolName: "code_execution", input: { code: "cat /workspace/note" }, providerExecuted: true },
      { type: "tool-result", output: "hello" },
      { type: "text" },
    ]);
    expect(first.usage.totalTokens).toBeGreaterThan(0);

    const second = await ask("again", { previousInteractionId: first.providerMetadata.google.interactionId });
    expect(second.text).toBe(`You said: ${command} | again`);
  });

  test("gets the answer of a run that used a file tool", async () => {
    const run = await ask('! write_file {"path": "/workspace/a", "content": "A"}\n$ cat /workspace/a');
    expect(run.text).toMatch(/A$/);
  });
});

test("runs a saved agent", async () => {
  const base_environment = { type: "remote", sources: [inline("workspace/note", "saved")] };
  await server.call("/agents", { body: { id: "notes", base_agent: agent, base_environment } });
  const model = google.interactions({ managedAgent: "notes" });
  expect((await generateText({ model, prompt: "$ cat /workspace/note" })).text).toBe("saved");
});

// Only streamed: generateText polls an agent for as long as its status is requires_action.
test("answers a function's call", async () => {
  const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: ({ city }) => `Rain in ${city}` });
  const { text } = await streamed({
    model: google.interactions({ agent }),
    prompt: '! weather {"city": "Oslo"}',
    tools: { weather },
    stopWhen: stepCountIs(2),
    prepareStep: ({ steps: [first], messages }) =>
      first && {
        messages: messages.slice(-1),
        providerOptions: { google: { previousInteractionId: first.providerMetadata.google.interactionId } },
      },
  });
  expect(text).toBe("Rain in Oslo");
});

test("raises a refusal with its cause", async () => {
  await expect(
    generateText({ model: google.interactions({ managedAgent: "missing" }), prompt: "hi" }),
  ).rejects.toMatchObject({
    statusCode: 404,
    responseBody: expect.stringContaining("There is no saved agent"),
  });
});
