import { writtenIn } from "../protocol/conversation.ts";
import type { ModelRequest, Reply } from "./model.ts";
import type { ProviderName } from "./providers.ts";
import { type ServedWindow, SMALLEST_WINDOW } from "./served-window.ts";

/** Servers keep a few tokens back, and a count may be an estimate. */
const NEARLY = 0.95;

interface Circumstances {
  request: ModelRequest;
  provider: ProviderName;
  served: ServedWindow | undefined;
  contextWindow: number | undefined;
  /** The request's tokens, for a reply that came without a count. */
  input: number;
  /** Berth ended the stream. */
  isCut: boolean;
}

/** OpenAI's APIs, and all that copy them, have one finish reason for the output limit and for a full window. */
export function hasFilledWindow(
  { usage, usageEstimated, truncated }: Reply,
  { request, provider, served, contextWindow, input, isCut }: Circumstances,
): boolean {
  const written = writtenIn(usage);
  const total = (usageEstimated ? input : usage.input) + written;
  // Ollama and LM Studio make room by forgetting the start of the conversation, and go on writing.
  if (served?.trial && total > served.tokens) return true;
  if (!truncated || provider === "google" || provider === "anthropic") return false;
  if (written >= (request.maxOutputTokens ?? Number.POSITIVE_INFINITY) * NEARLY) return false;
  const window = served?.tokens ?? contextWindow;
  if (window) return total >= window * NEARLY;
  // A model's own output limit is a round number, so a reply that stopped anywhere else ran out of room.
  const isRound = written > 0 && (written % 500 === 0 || written % 256 === 0);
  return !isCut && !isRound && total >= SMALLEST_WINDOW * NEARLY;
}
