import type { BaseAgent } from "../../protocol/agent.ts";
import { NO_TOKENS, type TokenUsage } from "../../protocol/conversation.ts";
import { addUsage, type OpenedCall, opensCall, type RunEvent } from "../../protocol/events.ts";
import type { Usage } from "../../protocol/interaction.ts";
import type { StepEvent } from "../../protocol/stream.ts";
import { callStep, resultStep, type WholeStep } from "./tool-steps.ts";

/** Google's stream of steps has no place for these events. */
type WithoutStep = "input" | "agent" | "accrued" | "hook" | "nudge" | "spend" | "compaction" | "egress" | "notice";

export function wireUsage({ input, cached, output, thought }: TokenUsage): Usage {
  return {
    total_tokens: input + output + thought,
    total_input_tokens: input,
    total_output_tokens: output,
    total_thought_tokens: thought,
    total_cached_tokens: cached,
    total_tool_use_tokens: 0,
  };
}

/** Turns a run's events, in order, into Google's step events. Steps never interleave. */
export class StepEvents {
  usage = NO_TOKENS;
  /** These tokens were spent since the last step ended. */
  private unreported = NO_TOKENS;
  private index = 0;
  private open: "text" | "thought" | undefined;
  private started: OpenedCall | undefined;

  constructor(private readonly base: BaseAgent | undefined) {}

  from(event: RunEvent): StepEvent[] {
    this.usage = addUsage(this.usage, event);
    this.unreported = addUsage(this.unreported, event);
    switch (event.type) {
      case "delta":
        return [...this.switchTo(event.kind), this.delta(event.kind, event.text)];
      case "reply":
      case "finished":
        return this.close();
      case "retry":
        return this.close({ abandoned: true });
      case "tool_proposed":
      case "tool_started":
        if (!opensCall(event)) return [];
        this.started = event;
        return this.whole(callStep(event, this.base));
      case "tool_requested":
        return this.whole(callStep(event));
      case "tool_result":
        return this.started ? this.whole(resultStep(this.started, event.result, this.base)) : [];
      default:
        event.type satisfies WithoutStep;
        return [];
    }
  }

  private switchTo(kind: "text" | "thought"): StepEvent[] {
    if (this.open === kind) return [];
    const closed = this.close();
    this.open = kind;
    const step = { type: kind === "text" ? "model_output" : "thought" };
    return [...closed, { event_type: "step.start", index: this.index, step }];
  }

  private delta(kind: "text" | "thought", text: string): StepEvent {
    const content = { type: "text", text };
    const delta = kind === "text" ? content : { type: "thought_summary", content };
    return { event_type: "step.delta", index: this.index, delta };
  }

  private close(marks?: { abandoned: true }): StepEvent[] {
    if (!this.open) return [];
    this.open = undefined;
    return [this.stop(marks)];
  }

  private whole({ start, delta }: WholeStep): StepEvent[] {
    const { index } = this;
    return [{ event_type: "step.start", index, step: start }, { event_type: "step.delta", index, delta }, this.stop()];
  }

  private stop(marks?: { abandoned: true }): StepEvent {
    const moved = this.unreported === NO_TOKENS ? undefined : { step_usage: wireUsage(this.unreported) };
    this.unreported = NO_TOKENS;
    return { event_type: "step.stop", index: this.index++, usage: wireUsage(this.usage), ...moved, ...marks };
  }
}
