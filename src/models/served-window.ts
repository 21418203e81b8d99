import * as z from "zod";
import { LM_STUDIO_TRIAL } from "./lm-studio.ts";
import type { ModelRequest } from "./model.ts";
import { ollamaWindow } from "./ollama.ts";
import type { Connection } from "./provider-stream.ts";
import { estimateTokens } from "./tokens.ts";

/** The context window that a server has given a model, which may be far less than the model can take. */
export interface ServedWindow {
  tokens: number;
  /** For a server that cuts what does not fit. Any other counts exactly, and says when a request is too long. */
  trial?: Trial;
  /** The server cuts a trial too, so only the estimate is left. */
  passesEveryTrial?: boolean;
  isOpenRouter?: boolean;
}

/** A form of a chat completions request that the server refuses, rather than cuts, if it is too long. */
export interface Trial {
  /** Relative to the address of chat completions. */
  path: string;
  /** The tokens that a request with this body could take. */
  mostTokens(body: string): number;
  request(chat: { model: string; tools?: object[]; messages: ChatMessage[] }): object;
}

export interface ChatMessage {
  role: string;
  content: string | { text?: string; image_url?: { url: string } }[] | null;
  reasoning?: string;
  tool_calls?: { function: { name: string; arguments: string } }[];
}

/** Gives a path's JSON, or nothing if the server has none. A body makes it a POST. */
export type AskServer = (path: string, body?: object) => Promise<unknown>;

export const SMALLEST_WINDOW = 2048;
/** A local server may be started again with another window. */
const REMEMBER_MS = 60_000;
const LIST_TIMEOUT_MS = 10_000;
const LOAD_TIMEOUT_MS = 600_000;

const size = z.int().positive().optional().catch(undefined);
/** The names of vLLM, LM Studio, OpenRouter and Groq, in that order. */
const ModelList = z.object({
  data: z.array(
    z.object({
      id: z.string(),
      max_model_len: size,
      loaded_context_length: size,
      context_length: size,
      context_window: size,
      // This tells OpenRouter behind a gateway.
      top_provider: z.unknown().optional(),
    }),
  ),
});

/** Asks a chat completions server for its window, and remembers the answer for a while. */
export function windowFinder({ endpoint, variables, contextWindow }: Connection): Required<Connection>["servedWindow"] {
  const { provider, modelId, url, key } = endpoint;
  let known: { window: ServedWindow | undefined; until: number } | undefined;

  // Ollama's answer wins over the operator's, because it cuts whatever exceeds it.
  const isWorthAsking = (request: ModelRequest): boolean =>
    provider === "ollama" || (provider === "compatible" && !contextWindow && estimateTokens(request) > SMALLEST_WINDOW);

  return async (request, signal) => {
    if (known && Date.now() < known.until) return known.window;
    if (!isWorthAsking(request)) return known?.window;
    const fetch = (await import("./provider-fetch.ts")).providerFetch(url, variables, LOAD_TIMEOUT_MS);
    const ask: AskServer = (path, body) =>
      fetch(new URL(path, `${url}/`).href, {
        headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
        signal: body ? signal : AbortSignal.any([signal, AbortSignal.timeout(LIST_TIMEOUT_MS)]),
        ...(body && { method: "POST", body: JSON.stringify(body) }),
      })
        .then((response) => response.json())
        // If the server is down, the call that follows says so.
        .catch(() => signal.throwIfAborted());
    const window = await (provider === "ollama" ? ollamaWindow : anyWindow)(ask, modelId);
    if (window || provider !== "ollama") known = { window, until: Date.now() + REMEMBER_MS };
    return window;
  };
}

async function anyWindow(ask: AskServer, modelId: string): Promise<ServedWindow | undefined> {
  // LM Studio tells the window only in a list of its own.
  for (const path of ["models", "../api/v0/models"]) {
    const model = ModelList.safeParse(await ask(path)).data?.data.find(({ id }) => id === modelId);
    if (model?.loaded_context_length) return { tokens: model.loaded_context_length, trial: LM_STUDIO_TRIAL };
    const tokens = model?.max_model_len ?? model?.context_window ?? model?.context_length;
    if (tokens) return { tokens, isOpenRouter: model?.top_provider !== undefined };
  }
  const isOllama = z.object({ models: z.array(z.unknown()) }).safeParse(await ask("../api/ps")).success;
  return isOllama ? ollamaWindow(ask, modelId) : undefined;
}
