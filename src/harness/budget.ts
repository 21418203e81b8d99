import { costOf } from "../protocol/conversation.ts";
import type { RunEvent } from "../protocol/events.ts";
import type { RunError } from "../protocol/interaction.ts";

/** Less than this rarely holds a thought and a call, so the request would be wasted. */
const USEFUL_OUTPUT_TOKENS = 1024;

/** What a run may still spend. */
export class Budget {
  constructor(
    private readonly limit: number,
    private spent = 0,
    /** What the operator's cap leaves the whole project. */
    private readonly dailyRemainder?: () => Promise<number>,
  ) {}

  get isUntouched(): boolean {
    return this.spent === 0;
  }

  apply(event: RunEvent): void {
    if ("usage" in event && event.usage) this.spent += costOf(event.usage);
  }

  /**
   * The output limit of a call whose input should cost this much, or why it may not be made. A run's first call is
   * always made, so that every follow-up gets somewhere.
   */
  async allow(inputTokens: number): Promise<number | RunError> {
    const own = this.limit - this.spent;
    const daily = (await this.dailyRemainder?.()) ?? Number.POSITIVE_INFINITY;
    const remaining = Math.min(own, daily);
    if (remaining > (this.isUntouched ? 0 : inputTokens)) {
      return Math.min(remaining, Math.max(remaining - inputTokens, USEFUL_OUTPUT_TOKENS));
    }
    return daily < own
      ? { code: "quota_exceeded", message: "The project has used its tokens for today (UTC)." }
      : { code: "budget_exceeded", message: `The run's budget of ${this.limit} tokens does not cover another step.` };
  }
}
