import { costOf } from "../protocol/conversation.ts";
import { type RunEvent, usageOf } from "../protocol/events.ts";
import type { RunError } from "../protocol/interaction.ts";

/** Less than this rarely holds a thought and a call, so the request would be wasted. */
const USEFUL_OUTPUT_TOKENS = 1024;

/** The operator may cap a whole project. */
export interface DailyCap {
  /** Returns what is left after all that has been spent, and after the calls that other runs have under way. */
  remainder(): Promise<number>;
  /** Keeps runs that begin a call at the same moment from all being given the same remainder. */
  oneAtATime<T>(work: () => Promise<T>): Promise<T>;
}

/** A model call is expected to take this many tokens. */
export interface Need {
  input: number;
  /** The call has no use for less output than this. */
  output?: number;
}

export interface Allowance {
  /** This is the output limit of the call, or 0 if it may not be made. */
  tokens: number;
  /** Says why there is no more. */
  reason: RunError;
}

/** Tracks what a run may still spend. */
export class Budget {
  /** The first step is taken whatever its input costs, with its compaction, so that every follow-up gets somewhere. */
  private isFirstStep: boolean;

  constructor(
    private readonly limit: number,
    private spent = 0,
    readonly dailyCap?: DailyCap,
  ) {
    this.isFirstStep = spent === 0;
  }

  apply(event: RunEvent): void {
    const cost = costOf(usageOf(event));
    this.spent += cost;
    const isSummary = event.type === "spend" && !event.error;
    if (cost > 0 && !isSummary) this.isFirstStep = false;
  }

  async allow({ input, output = 0 }: Need): Promise<Allowance> {
    const own = this.limit - this.spent;
    const daily = (await this.dailyCap?.remainder()) ?? Number.POSITIVE_INFINITY;
    const remaining = Math.min(own, daily);
    const most = this.isFirstStep ? Math.min(this.limit, daily) : remaining > input ? remaining : 0;
    return {
      tokens: Math.max(0, Math.min(most, Math.max(remaining - input, output, USEFUL_OUTPUT_TOKENS))),
      reason:
        daily < own || daily <= 0
          ? { code: "quota_exceeded", message: "The project has used its tokens for today (UTC)." }
          : {
              code: "budget_exceeded",
              message: `The run's budget of ${this.limit} tokens does not cover another step.`,
            },
    };
  }
}
