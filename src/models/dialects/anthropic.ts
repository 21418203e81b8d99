import { createAnthropic } from "@ai-sdk/anthropic";
import type { JSONObject, LanguageModelV3CallOptions, LanguageModelV3Message } from "@ai-sdk/provider";
import type { CreateDialect } from "./dialect.ts";

const THINKING_BUDGET = { usual: 10_000, smallest: 1024 };

export const createDialect: CreateDialect = ({ url, key = "", modelId }, fetch) => ({
  model: createAnthropic({ baseURL: url, apiKey: key, fetch }).languageModel(modelId),
  imagesInToolResults: true,
  mayEndSilently: true,
  prepare: (call) => withThinking({ ...call, prompt: withCacheBreakpoints(call.prompt) }, claudeVersion(modelId)),
});

/** 4.5 for `claude-haiku-4-5-20251001`; 0 for a model that is not Claude, behind a gateway. */
function claudeVersion(modelId: string): number {
  const [, major = 0, minor = 0] = /claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?/.exec(modelId) ?? [];
  return Number(`${major}.${minor}`);
}

function withThinking(call: LanguageModelV3CallOptions, version: number): LanguageModelV3CallOptions {
  const using = (thinking: JSONObject): LanguageModelV3CallOptions => ({
    ...call,
    providerOptions: { anthropic: { thinking } },
  });
  if (version >= 4.6) {
    // From 5.1, thinking is tied to the prompt and tools before it. A follow-up may change both, which would be a 400.
    const blockBinding = version >= 5.1 ? { prefixMismatchBehavior: "drop_block" } : undefined;
    return using({ type: "adaptive", display: "summarized", blockBinding });
  }
  const limit = call.maxOutputTokens;
  const budgetTokens = Math.min(THINKING_BUDGET.usual, Math.floor((limit ?? Number.POSITIVE_INFINITY) / 2));
  if (version < 4 || budgetTokens < THINKING_BUDGET.smallest || turnBeganWithoutThinking(call.prompt)) return call;
  // The SDK package adds the budget to the limit.
  return { ...using({ type: "enabled", budgetTokens }), maxOutputTokens: limit && limit - budgetTokens };
}

/** Thinking with a budget cannot be switched on partway through a run of tool calls, such as another model's. */
function turnBeganWithoutThinking(prompt: LanguageModelV3Message[]): boolean {
  const replies = prompt.flatMap((message) => (message.role === "assistant" ? [message.content] : []));
  const first = replies[replies.findLastIndex((parts) => parts.every((part) => part.type !== "tool-call")) + 1];
  return first !== undefined && first[0]?.type !== "reasoning";
}

/**
 * Marks the system prompt, the end of this request and the end of the one before. The last keeps the cache in reach
 * after a turn with many calls, as Anthropic looks back only some twenty blocks from a mark.
 */
function withCacheBreakpoints(prompt: LanguageModelV3Message[]): LanguageModelV3Message[] {
  const ends = [prompt.findLastIndex(({ role }) => role === "assistant") - 1, prompt.length - 1];
  return prompt.map((message, index) =>
    message.role === "system" || ends.includes(index)
      ? { ...message, providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } } }
      : message,
  );
}
