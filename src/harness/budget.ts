import type { TokenUsage } from "../protocol/conversation.ts";
import type { RunEvent } from "../protocol/events.ts";

/** What a run may still spend. Cached input is free, as at Google. */
export class Budget {
  private spent = 0;

  constructor(readonly limit: number) {}

  apply(event: RunEvent): void {
    if ("usage" in event && event.usage) this.spent += costOf(event.usage);
  }

  get remaining(): number {
    return this.limit - this.spent;
  }
}

function costOf(usage: TokenUsage): number {
  return usage.input - usage.cached + usage.output + usage.thought;
}
