/** Ollama's chat completions drop whatever exceeds the window, without a word. Its own API can tell. */

import * as z from "zod";
import type { AskServer, ChatMessage, ServedWindow, Trial } from "./served-window.ts";

const LoadedModels = z.object({ models: z.array(z.object({ name: z.string(), context_length: z.int().optional() })) });
/** These versions tell their window, but most of them ignore `truncate`. */
const OldVersion = z.object({ version: z.string().regex(/^0\.1[0-2]\./) });

export async function ollamaWindow(ask: AskServer, modelId: string): Promise<ServedWindow | undefined> {
  // The window is chosen when the model is loaded, which a request with no prompt brings about.
  await ask("../api/generate", { model: modelId, stream: false });
  const models = LoadedModels.safeParse(await ask("../api/ps")).data?.models ?? [];
  const wanted = `/${modelId}${/:[^/]*$/.test(modelId) ? "" : ":latest"}`.toLowerCase();
  // A copy of a model is listed under the name by which it was first loaded. A cloud model is never listed.
  const copy = models.length === 1 && !wanted.endsWith("cloud") ? models[0] : undefined;
  const tokens = (models.find(({ name }) => wanted.endsWith(`/${name.toLowerCase()}`)) ?? copy)?.context_length;
  if (!tokens) return undefined;
  const isOld = OldVersion.safeParse(await ask("../api/version")).success;
  return { tokens, trial: OLLAMA_TRIAL, passesEveryTrial: isOld };
}

/** The same request with truncation turned off. Ollama keeps the prompt in its cache, and does not read it twice. */
const OLLAMA_TRIAL: Trial = {
  path: "../../api/chat",
  // One for each byte, except in words and indentation.
  mostTokens: (body) => Buffer.byteLength(body.replace(/ ?[a-z]{2,5}| {2,8}/g, "x")),
  request: ({ model, tools, messages }) => ({
    model,
    tools,
    messages: messages.map(nativeMessage),
    truncate: false,
    stream: false,
    options: { num_predict: 1 },
  }),
};

function nativeMessage({ content, reasoning, tool_calls, ...rest }: ChatMessage): object {
  const parts = Array.isArray(content) ? content : [{ text: content ?? "" }];
  return {
    ...rest,
    content: parts.map(({ text = "" }) => text).join(""),
    images: parts.flatMap(({ image_url }) => image_url?.url.replace(/^.*?,/, "") ?? []),
    thinking: reasoning,
    tool_calls: tool_calls?.map((call) => ({
      ...call,
      function: { ...call.function, arguments: JSON.parse(call.function.arguments) },
    })),
  };
}
