import { type Meter, ModelError } from "../models/model.ts";
import { NO_TOKENS, type TokenUsage, writtenIn } from "../protocol/conversation.ts";
import type { Emit, RunEvent } from "../protocol/events.ts";
import type { RunError } from "../protocol/interaction.ts";
import type { Allowance, Budget, Need } from "./budget.ts";
import { Pause } from "./pause.ts";

/** A call's cost is stored, and its allowance checked again, each time it has written this many tokens. */
const ACCRUAL_TOKENS = 256;

/** Holds model calls to the budget while they stream, and sees that the log gets their cost however they end. */
export class CallMeter implements Meter {
  /** This is set if the budget ended the reply. */
  cutBy: RunError | undefined;
  private attempt: { soFar: TokenUsage; stored: TokenUsage; allowance: Allowance; model?: string } | undefined;

  constructor(
    private readonly run: { budget: Budget; emit: Emit },
    private readonly need: Need = { input: 0 },
  ) {}

  /** Throws a `Pause` if the call may not be made. */
  async allowance(): Promise<Allowance> {
    const allowance = await this.run.budget.allow(this.need);
    if (allowance.tokens === 0) throw new Pause(allowance.reason);
    return allowance;
  }

  async begin(input: TokenUsage, model?: string): Promise<number> {
    await this.close();
    const admit = async (): Promise<number> => {
      const allowance = await this.allowance();
      await this.run.emit({ type: "accrued", estimate: input, model });
      this.attempt = { soFar: input, stored: input, allowance, model };
      return allowance.tokens;
    };
    return this.run.budget.dailyCap?.oneAtATime(admit) ?? admit();
  }

  async update(soFar: TokenUsage): Promise<boolean> {
    const { attempt } = this;
    if (!attempt) return true;
    attempt.soFar = soFar;
    if (writtenIn(soFar) >= writtenIn(attempt.stored) + ACCRUAL_TOKENS) {
      attempt.stored = soFar;
      await this.run.emit({ type: "accrued", estimate: soFar, model: attempt.model });
      attempt.allowance = await this.run.budget.allow(this.need);
    }
    this.cutBy = writtenIn(soFar) > attempt.allowance.tokens ? attempt.allowance.reason : undefined;
    return !this.cutBy;
  }

  /** Stores an event that holds the attempt's whole cost. */
  async settle(event: RunEvent & { usage: TokenUsage }): Promise<void> {
    await this.run.emit(event);
    this.attempt = undefined;
  }

  /** Stores the cost of an attempt that nothing has settled. */
  async close(): Promise<void> {
    if (this.attempt) await this.settle({ type: "spend", usage: this.attempt.soFar, model: this.attempt.model });
  }

  /** Stores the cost of a call that ended in an error, which is logged even if it cost nothing. */
  async fail(error: unknown): Promise<void> {
    if (!this.attempt && !(error instanceof ModelError)) return;
    const code = error instanceof ModelError ? error.code : "stopped";
    await this.settle({ type: "spend", usage: this.attempt?.soFar ?? NO_TOKENS, error: code });
  }
}
