import { createHash } from "node:crypto";
import { toolCallsOf } from "../protocol/conversation.ts";
import type { RunEvent } from "../protocol/events.ts";

const NUDGE_AT = 5;
export const PAUSE_AT = 10;
const LONGEST_CYCLE = 4;

export const NUDGE =
  `[Berth] You have made the same calls ${NUDGE_AT} times and got the same results. Try another way, or stop and say ` +
  "what blocks you. If you are waiting for something, wait for it inside one command.";

export const STUCK = `The agent made the same calls ${PAUSE_AT} times with the same results.`;

/** Notices a run that goes round in circles. An exchange is one reply's calls with their arguments and results. */
export class Repetition {
  private readonly exchanges: string[] = [];
  private exchange = createHash("sha256");
  private unanswered = 0;
  private nudged = false;

  apply(event: RunEvent): void {
    if (event.type === "nudge") this.nudged = true;
    if (event.type === "reply") {
      const calls = toolCallsOf(event.parts).map((call) => [call.name, call.malformed ?? call.arguments]);
      this.exchange = createHash("sha256").update(JSON.stringify(calls));
      this.unanswered = calls.length;
    }
    if (event.type === "tool_result") {
      this.exchange.update(JSON.stringify(event.result.content));
      if (--this.unanswered !== 0) return;
      this.exchanges.push(this.exchange.copy().digest("base64"));
      if (this.exchanges.length > LONGEST_CYCLE * PAUSE_AT) this.exchanges.shift();
      if (this.rounds() < NUDGE_AT) this.nudged = false;
    }
  }

  get advice(): "nudge" | "pause" | undefined {
    const rounds = this.rounds();
    if (rounds >= PAUSE_AT) return "pause";
    return rounds >= NUDGE_AT && !this.nudged ? "nudge" : undefined;
  }

  /** Counts how often the newest cycle of exchanges has run. */
  private rounds(): number {
    const { exchanges } = this;
    let most = 0;
    for (let length = 1; length <= LONGEST_CYCLE; length++) {
      const lastChange = exchanges.findLastIndex(
        (exchange, index) => exchange !== exchanges[index + length] && index + length < exchanges.length,
      );
      most = Math.max(most, Math.floor((exchanges.length - 1 - lastChange) / length));
    }
    return most;
  }
}
