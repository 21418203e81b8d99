import * as z from "zod";
import { BYTES_PER_TOKEN, textTokens } from "../../models/tokens.ts";
import { NO_TOKENS, type TokenUsage } from "../../protocol/conversation.ts";
import { askEngine, type Engine, type EngineOptions, endpoint } from "./ask-engine.ts";
import type { Search } from "./search.ts";

const DEFAULT_URL = "https://generativelanguage.googleapis.com";
const INSTRUCTION =
  "The user's message is a web search query. Always search for it with Google, then report briefly what the results " +
  "say, with names, figures and dates. Add nothing from memory.";

/** The limit covers thinking too. */
export const MAX_OUTPUT_TOKENS = 8192;

const text = z.string().optional();
const candidate = z.object({
  content: z.object({ parts: z.array(z.object({ text, thought: z.boolean().optional() })).optional() }).optional(),
  finishReason: text,
  groundingMetadata: z
    .object({
      groundingChunks: z.array(z.object({ web: z.object({ uri: text, title: text }).optional() })).optional(),
      searchEntryPoint: z.object({ renderedContent: text }).optional(),
    })
    .optional(),
});
const reply = z.union([
  z.object({ candidates: z.tuple([candidate], candidate) }),
  z.object({ promptFeedback: z.object({ blockReason: z.string() }) }),
]);

const count = z.int().nonnegative().catch(0);
const counts = z.object({
  usageMetadata: z.object({
    promptTokenCount: z.int().positive(),
    toolUsePromptTokenCount: count,
    cachedContentTokenCount: count,
    candidatesTokenCount: count,
    thoughtsTokenCount: count,
  }),
});

/** `model` is Google's own name for the model, without `google/`. */
export function geminiSearch({ key, model, fetch, url = DEFAULT_URL }: EngineOptions & { model: string }): Search {
  const engine = { name: "Gemini", fetch, reply, key };
  const address = endpoint(url, `/v1beta/models/${encodeURIComponent(model)}:generateContent`);
  const headers = { "content-type": "application/json", "x-goog-api-key": key };
  return async (query, signal, meter) => {
    const sent = { ...NO_TOKENS, input: textTokens(INSTRUCTION + query) };
    const limit = (await meter?.begin(sent, `google/${model}`)) ?? MAX_OUTPUT_TOKENS;
    const body = JSON.stringify({
      systemInstruction: { parts: [{ text: INSTRUCTION }] },
      contents: [{ role: "user", parts: [{ text: query }] }],
      tools: [{ googleSearch: {} }],
      generationConfig: { maxOutputTokens: Math.min(limit, MAX_OUTPUT_TOKENS) },
      store: false,
    });
    const onAnswer: Engine<unknown>["onAnswer"] = async ({ ok, json, size }) =>
      meter?.update(ok ? (usageIn(json) ?? { ...sent, output: Math.ceil(size / BYTES_PER_TOKEN) }) : NO_TOKENS);
    const answer = await askEngine({ ...engine, onAnswer }, address, { method: "POST", headers, body, signal });
    if ("promptFeedback" in answer) throw new Error(`Gemini refused the query (${answer.promptFeedback.blockReason}).`);
    const [{ content, finishReason = "STOP", groundingMetadata }] = answer.candidates;
    const hits = (groundingMetadata?.groundingChunks ?? []).flatMap(({ web }) =>
      web?.uri ? [{ url: web.uri, title: web.title ?? "" }] : [],
    );
    if (hits.length === 0 && finishReason !== "STOP") throw new Error(`Gemini gave no answer (${finishReason}).`);
    const summary = content?.parts?.map((part) => (part.thought ? "" : (part.text ?? ""))).join("");
    return {
      hits,
      // With no sources, the text is the model's memory and no search result.
      summary: hits.length > 0 ? summary : undefined,
      suggestionsHtml: groundingMetadata?.searchEntryPoint?.renderedContent,
    };
  };
}

function usageIn(json: unknown): TokenUsage | undefined {
  const usage = counts.safeParse(json).data?.usageMetadata;
  if (!usage) return undefined;
  return {
    input: usage.promptTokenCount + usage.toolUsePromptTokenCount,
    cached: Math.min(usage.cachedContentTokenCount, usage.promptTokenCount),
    output: usage.candidatesTokenCount,
    thought: usage.thoughtsTokenCount,
  };
}
