import { createGoogleGenerativeAI } from "@ai-sdk/google";
import type { CreateDialect } from "./dialect.ts";

/** The SDK package itself marks unsigned calls, made by other models, so that Gemini 3 accepts them. */
export const createDialect: CreateDialect = ({ url, key = "", modelId }, fetch) => {
  const isGemini = modelId.includes("gemini-");
  const thinks = isGemini && !/gemini-(1|2\.0)\b/.test(modelId);
  return {
    model: createGoogleGenerativeAI({ baseURL: url, apiKey: key, fetch }).languageModel(modelId),
    imagesInToolResults: isGemini && !/gemini-[12]\b/.test(modelId),
    prepare: (call) => ({
      ...call,
      providerOptions: thinks ? { google: { thinkingConfig: { includeThoughts: true } } } : undefined,
    }),
  };
};
