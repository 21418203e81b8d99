import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { Concession } from "../concessions.ts";
import type { Endpoint } from "../providers.ts";

/** What sets one provider apart. It serves a single attempt. */
export interface Dialect {
  model: LanguageModelV3;
  /** Without this, a tool's images follow its result in a user message. */
  imagesInToolResults: boolean;
  /** A reply with nothing in it, right after tool results, means that the model is done. */
  mayEndSilently?: boolean;
  /** Adds the provider's own options to a call. */
  prepare(call: LanguageModelV3CallOptions, without: ReadonlySet<Concession>): LanguageModelV3CallOptions;
  /** What to keep with a thought, beyond what the SDK package reports. */
  thoughtMetadata?(): Record<string, unknown>;
  /** What to keep with the reply as a whole, once it has ended. */
  replyMetadata?(): Record<string, unknown> | undefined;
}

export type CreateDialect = (endpoint: Endpoint, fetch: typeof globalThis.fetch) => Dialect;
