import { createOpenAI } from "@ai-sdk/openai";
import { sha256 } from "../../protocol/sha256.ts";
import type { CreateDialect } from "./dialect.ts";

const SMALLEST_OUTPUT_LIMIT = 16;

export const createDialect: CreateDialect = ({ url, key = "", modelId }, fetch) => ({
  model: createOpenAI({ baseURL: url, apiKey: key, fetch }).responses(modelId),
  imagesInToolResults: true,
  prepare: (call, without) => ({
    ...call,
    // Left unsaid, schemas are made strict, and the model must then fill in every optional argument.
    tools: call.tools?.map((tool) => ({ ...tool, strict: false })),
    maxOutputTokens: call.maxOutputTokens && Math.max(call.maxOutputTokens, SMALLEST_OUTPUT_LIMIT),
    providerOptions: {
      openai: {
        // The history stays here. The SDK package then asks for reasoning in encrypted form.
        store: false,
        reasoningSummary: without.has("summaries") ? undefined : "auto",
        // Requests that start alike are routed to the same cache.
        promptCacheKey: sha256(JSON.stringify(call.prompt[0] ?? ""), "base64url"),
      },
    },
  }),
});
