import type { ModelRequest } from "../models/model.ts";
import { estimateTokens } from "../models/tokens.ts";
import type { TokenUsage } from "../protocol/conversation.ts";

/** Text is never denser than this; a larger ratio is the overhead of a short request. */
const MAX_TEXT_SCALE = 3;

/** Sizes a request before it is sent: by the provider's own count of the last one, and an estimate of the rest. */
export class ContextGauge {
  private last: { estimated: number; usage: TokenUsage } | undefined;
  private isCached = false;

  observe(request: ModelRequest, usage: TokenUsage): void {
    this.last = { estimated: estimateTokens(request), usage };
    this.isCached = usage.cached > 0;
  }

  /** After a compaction the provider's cache no longer matches. */
  forgetCache(): void {
    this.isCached = false;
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
    return Math.ceil(this.isCached ? size - this.last.usage.input : size);
  }

  private counted(estimated: number, scale: number): number {
    if (!this.last || estimated < this.last.estimated) return estimated * scale;
    return this.last.estimated * scale + (estimated - this.last.estimated) * Math.min(scale, MAX_TEXT_SCALE);
  }
}
