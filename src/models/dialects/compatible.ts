import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { LanguageModelV3Message } from "@ai-sdk/provider";
import { sha256 } from "../../protocol/sha256.ts";
import type { CreateDialect } from "./dialect.ts";
import { type DetailsDelta, detailsFor, gatherDetails, type ReasoningDetails } from "./reasoning-details.ts";

type RawChunk = { choices?: { delta?: DetailsDelta & { reasoning?: unknown; reasoning_content?: unknown } }[] };

/** Chat completions, as served by Ollama, llama.cpp, vLLM and most gateways. */
export const createDialect: CreateDialect = ({ provider, url, key, modelId }, fetch) => {
  // Servers name the field for thoughts in two ways, and some refuse the name that is not theirs.
  let field = "reasoning_content";
  const signed: ReasoningDetails = { details: [], callIds: [] };
  const processChunk = (chunk: unknown): void => {
    const delta = (chunk as RawChunk).choices?.[0]?.delta;
    if (delta?.reasoning && !delta.reasoning_content) field = "reasoning";
    if (delta) gatherDetails(signed, delta);
  };
  const server = createOpenAICompatible({
    name: provider,
    baseURL: url,
    apiKey: key,
    fetch,
    includeUsage: true,
    // OpenAI keeps the chat completions of newer accounts. Several other servers refuse the field.
    transformRequestBody: (body) =>
      /(^|\.)openai\.com$/.test(new URL(url).hostname) ? { ...body, store: false } : body,
    metadataExtractor: {
      extractMetadata: async () => undefined,
      createStreamExtractor: () => ({ processChunk, buildMetadata: () => undefined }),
    },
  });
  return {
    model: server.chatModel(modelId),
    imagesInToolResults: false,
    thoughtMetadata: () => ({ field }),
    replyMetadata: () => (signed.details.length > 0 ? { signed } : undefined),
    prepare: (call, without) => ({
      ...call,
      prompt: call.prompt
        .map((message) => (without.has("long-call-ids") ? withShortCallIds(message) : message))
        .map((message) => asReceived(message, provider)),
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
  const signed: unknown = message.content.map((part) => part.providerOptions?.[provider]?.signed).find(Boolean);
  const callIds = message.content.flatMap((part) => (part.type === "tool-call" ? part.toolCallId : []));
  return {
    role: "assistant",
    // The SDK package files a Gemini signature under the server's name, but looks for it under Google's.
    content: message.content
      .filter((part) => part.type !== "reasoning")
      .map((part) => ({ ...part, providerOptions: { google: part.providerOptions?.[provider] ?? {} } })),
    providerOptions: {
      openaiCompatible: {
        ...(field ? { [String(field)]: thoughts.map(({ text }) => text).join("") } : {}),
        ...(signed ? { reasoning_details: detailsFor(signed as ReasoningDetails, callIds) } : {}),
      },
    },
  };
}

function withShortCallIds(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role === "system") return message;
  const shorten = (id: string): string => sha256(id).slice(0, 9);
  const content = message.content.map((part) =>
    "toolCallId" in part ? { ...part, toolCallId: shorten(part.toolCallId) } : part,
  );
  return { ...message, content } as LanguageModelV3Message;
}
