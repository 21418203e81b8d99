import type { ModelRequest } from "../models/model.ts";
import { estimateTokens } from "../models/tokens.ts";
import type { TokenUsage } from "../protocol/conversation.ts";

/** Text is never denser than this; a larger ratio is the overhead of a short request. */
const MAX_TEXT_SCALE = 3;

/** Sizes a request before it is sent: by the provider's own count of the last one, and an estimate of the rest. */
export class ContextGauge {
  private last: { estimated: number; usage: TokenUsage } | undefined;
  /** How much of the next request the provider should find in its cache. */
  private cached = 0;

  observe(request: ModelRequest, usage: TokenUsage): void {
    // A cache that fell short of the request before, as one of the instructions alone does, will fall short again.
    const missed = Math.max(0, Math.min(this.last?.usage.input ?? usage.input, usage.input) - usage.cached);
    this.cached = usage.cached > 0 ? usage.input - missed : 0;
    this.last = { estimated: estimateTokens(request), usage };
  }

  /** After a compaction the provider's cache no longer matches. */
  forgetCache(): void {
    this.cached = 0;
  }

  /** Real tokens for each estimated one. Never below 1, since some servers count only what they did not cut off. */
  get scale(): number {
    return this.last ? Math.max(1, this.last.usage.input / this.last.estimated) : 1;
  }

  size(request: ModelRequest): number {
    return Math.ceil(this.counted(estimateTokens(request), this.scale));
  }

  /** The part of the request that the budget will be charged for. */
  cost(request: ModelRequest): number {
    const estimated = estimateTokens(request);
    if (!this.last) return estimated;
    const size = this.counted(estimated, this.last.usage.input / this.last.estimated);
    return Math.ceil(size - this.cached);
  }

  private counted(estimated: number, scale: number): number {
    if (!this.last || estimated < this.last.estimated) return estimated * scale;
    return this.last.estimated * scale + (estimated - this.last.estimated) * Math.min(scale, MAX_TEXT_SCALE);
  }
}
