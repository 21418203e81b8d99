import { setTimeout as sleep } from "node:timers/promises";
import type { LanguageModelV3CallOptions, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { NO_TOKENS, writtenIn } from "../protocol/conversation.ts";
import { type Concession, concessionFor } from "./concessions.ts";
import type { CreateDialect, Dialect } from "./dialects/dialect.ts";
import { type Failure, failureOfError, failureOfFinish, isAboutReply } from "./failure.ts";
import { type Meter, type ModelChunk, ModelError, type ModelRequest, UnusableReply } from "./model.ts";
import { providerFetch } from "./provider-fetch.ts";
import { isSubstantial, toPrompt, wellFormed } from "./provider-prompt.ts";
import type { Endpoint, ProviderName } from "./providers.ts";
import { ReplyBuilder } from "./reply-builder.ts";
import type { ServedWindow } from "./served-window.ts";
import { estimateTokens } from "./tokens.ts";
import { portableSchema } from "./tool-schema.ts";
import { WindowGuard } from "./window-guard.ts";
import { hasFilledWindow } from "./window-overflow.ts";

export interface Connection {
  endpoint: Endpoint;
  /** For the proxy settings. */
  variables: Record<string, string | undefined>;
  /** As the operator gave it. */
  contextWindow?: number;
  servedWindow?(request: ModelRequest, signal: AbortSignal): Promise<ServedWindow | undefined>;
  timing?: { firstWaitMs: number; silenceMs: number };
}

const DIALECTS: Record<ProviderName, () => Promise<{ createDialect: CreateDialect }>> = {
  google: () => import("./dialects/google.ts"),
  anthropic: () => import("./dialects/anthropic.ts"),
  openai: () => import("./dialects/openai.ts"),
  ollama: () => import("./dialects/compatible.ts"),
  compatible: () => import("./dialects/compatible.ts"),
};

/** A model that reasons at length, or reads a long prompt on a CPU, can be silent for many minutes. */
export const TIMING = { firstWaitMs: 1000, silenceMs: 20 * 60_000 };
export const LONGEST_WAIT_MS = 120_000;
/** A limit this high is beyond what models write in one reply, and many servers refuse it. */
const UNREACHABLE_OUTPUT_LIMIT = 128_000;

/** One reply from a provider, over as many attempts as its failures deserve. */
export async function* streamFromProvider(
  { endpoint, variables, contextWindow, servedWindow, timing = TIMING }: Connection,
  request: ModelRequest,
  signal: AbortSignal,
  meter?: Meter,
): AsyncIterable<ModelChunk> {
  const { provider } = endpoint;
  const { createDialect } = await DIALECTS[provider]();
  const fetch = providerFetch(endpoint.url, variables, timing.silenceMs);
  const concessions = new Set<Concession>();
  for (let attempts = 0; ; ) {
    const served = await servedWindow?.(request, signal);
    signal.throwIfAborted();
    const guard = new WindowGuard(endpoint, served, estimateTokens(request));
    guard.check();
    const dialect = createDialect(endpoint, guard.around(fetch));
    const builder = new ReplyBuilder(request, provider, dialect);
    const call = toCall(request, provider, dialect, concessions);

    await meter?.begin(builder.usage);
    let failure: Failure | undefined;
    let isCut = false;
    for await (const event of eventsOf(dialect, call, signal)) {
      if (event.type === "error") {
        failure = failureOfError(event.error, endpoint);
        break;
      }
      const chunk = builder.add(event);
      if (chunk) yield chunk;
      const { usage } = builder;
      // A provider may ignore the limit that it was sent.
      const limit = Math.min(guard.room, request.maxOutputTokens ?? guard.room);
      isCut = ((await meter?.update(usage)) === false || writtenIn(usage) > limit) && !builder.finish;
      if (isCut) break;
    }
    signal.throwIfAborted();

    const reply = builder.reply();
    // Whoever asks for a summary deals with an empty one.
    const mayBeEmpty = request.purpose || (dialect.mayEndSilently && request.messages.at(-1)?.role === "tool");
    if (!isCut)
      failure ??= failureOfFinish(builder.finish?.finishReason, !mayBeEmpty && !reply.parts.some(isSubstantial));
    if (!failure) {
      const filled = hasFilledWindow(reply, { request, provider, served, contextWindow, input: guard.input, isCut });
      return yield { type: "reply", reply: filled ? { ...reply, truncated: true, filledWindow: true } : reply };
    }

    const usage = failure.isUnread && writtenIn(reply.usage) === 0 ? NO_TOKENS : reply.usage;
    await meter?.update(usage);
    const concession = concessionFor(failure, request, concessions);
    if (concession) {
      concessions.add(concession);
      continue;
    }
    attempts++;
    const waitMs = failure.retryAfterMs ?? timing.firstWaitMs * 2 ** (attempts - 1) * (1 - Math.random() / 4);
    if (attempts >= failure.attempts || waitMs > LONGEST_WAIT_MS) {
      const Kind = isAboutReply(failure, builder.finish !== undefined) ? UnusableReply : ModelError;
      throw new Kind(failure.code, finalMessage(endpoint, failure, attempts));
    }
    yield { type: "retry", reason: failure.reason, usage };
    await sleep(waitMs, undefined, { signal }).catch(() => signal.throwIfAborted());
  }
}

/** One attempt's events. Whatever goes wrong on the provider's side is the last of them. */
async function* eventsOf(
  dialect: Dialect,
  call: LanguageModelV3CallOptions,
  signal: AbortSignal,
): AsyncIterable<LanguageModelV3StreamPart> {
  const over = new AbortController();
  try {
    const { stream } = await dialect.model.doStream({ ...call, abortSignal: AbortSignal.any([signal, over.signal]) });
    for await (const event of stream) yield event;
  } catch (error) {
    yield { type: "error", error };
  } finally {
    // Closes the connection when the reader leaves early, so that the provider stops generating.
    over.abort();
  }
}

function toCall(
  request: ModelRequest,
  provider: ProviderName,
  dialect: Dialect,
  without: Set<Concession>,
): LanguageModelV3CallOptions {
  const limit = Math.max(1, Math.floor(request.maxOutputTokens ?? UNREACHABLE_OUTPUT_LIMIT));
  const imagePlace = dialect.imagesInToolResults ? "inside" : "after";
  const call: LanguageModelV3CallOptions = {
    prompt: toPrompt(request, {
      provider: without.has("signatures") ? undefined : provider,
      toolImages: without.has("tool-images") ? "left-out" : imagePlace,
      onlyNewestImages: without.has("earlier-tool-images"),
    }),
    tools: request.tools.map(({ name, description, parameters }) => ({
      type: "function",
      name,
      description: wellFormed(description),
      inputSchema: portableSchema(parameters),
    })),
    maxOutputTokens: limit < UNREACHABLE_OUTPUT_LIMIT && !without.has("output-limit") ? limit : undefined,
  };
  return dialect.prepare(call, without);
}

function finalMessage({ provider, modelId }: Endpoint, failure: Failure, attempts: number): string {
  const tries = attempts > 1 ? ` after ${attempts} attempts` : "";
  const wait = failure.retryAfterMs
    ? ` The provider asks for a wait of ${Math.ceil(failure.retryAfterMs / 1000)} s.`
    : "";
  return `${provider}/${modelId} failed${tries}: ${failure.reason.replace(/\.$/, "")}.${wait} ${failure.fix}`;
}
