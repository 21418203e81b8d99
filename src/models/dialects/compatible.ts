import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { LanguageModelV3Message } from "@ai-sdk/provider";
import type { CreateDialect } from "./dialect.ts";

type RawChunk = { choices?: { delta?: { reasoning?: unknown; reasoning_content?: unknown } }[] };

/** Chat completions, as served by Ollama, llama.cpp, vLLM and most gateways. */
export const createDialect: CreateDialect = ({ provider, url, key, modelId }, fetch) => {
  // Servers name the field for thoughts in two ways, and some refuse the name that is not theirs.
  let field = "reasoning_content";
  const processChunk = (chunk: unknown): void => {
    const delta = (chunk as RawChunk).choices?.[0]?.delta;
    if (delta?.reasoning && !delta.reasoning_content) field = "reasoning";
  };
  const server = createOpenAICompatible({
    name: provider,
    baseURL: url,
    apiKey: key,
    fetch,
    includeUsage: true,
    metadataExtractor: {
      extractMetadata: async () => undefined,
      createStreamExtractor: () => ({ processChunk, buildMetadata: () => undefined }),
    },
  });
  return {
    model: server.chatModel(modelId),
    imagesInToolResults: false,
    thoughtMetadata: () => ({ field }),
    prepare: (call, without) => ({
      ...call,
      prompt: call.prompt.map((message) => asReceived(message, provider)),
      ...(without.has("max_tokens-field") && {
        maxOutputTokens: undefined,
        providerOptions: { [provider]: { max_completion_tokens: call.maxOutputTokens } },
      }),
    }),
  };
};

function asReceived(message: LanguageModelV3Message, provider: string): LanguageModelV3Message {
  if (message.role !== "assistant") return message;
  const thoughts = message.content.filter((part) => part.type === "reasoning");
  const field = thoughts[0]?.providerOptions?.[provider]?.field;
  return {
    role: "assistant",
    // The SDK package files a Gemini signature under the server's name, but looks for it under Google's.
    content: message.content
      .filter((part) => part.type !== "reasoning")
      .map((part) => ({ ...part, providerOptions: { google: part.providerOptions?.[provider] ?? {} } })),
    providerOptions: field ? { openaiCompatible: { [String(field)]: thoughts.map(({ text }) => text).join("") } } : {},
  };
}
