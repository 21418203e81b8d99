import { addUsage, NO_TOKENS, type TokenUsage } from "../../protocol/conversation.ts";
import type { Outcome, RunEvent } from "../../protocol/events.ts";
import { BUILT_IN_NAMES } from "../runs/toolset.ts";

/** Times are in milliseconds since the epoch. `error` is a code, never a message. */
interface Timed {
  start: number;
  end: number;
  error?: string;
}

export interface ModelCall extends Timed {
  type: "model";
  /** Of every attempt. */
  usage: TokenUsage;
}

export interface ToolRun extends Timed {
  type: "tool";
  /** A built-in tool's name, `mcp`, or `unknown` for a name that the model made up. */
  kind: string;
  name: string;
  callId: string;
}

export type Operation = ModelCall | ToolRun;

/** Finds the model calls and tool calls in a run's events. A model call begins where the work before it ended. */
export class Operations {
  private tool: Omit<ToolRun, "end"> | undefined;
  /** Set once the model call under way has shown itself. */
  private spent: TokenUsage | undefined;

  constructor(private since: number) {}

  /** The operation that this event ends, if any. */
  apply(event: RunEvent, now: number): Operation | undefined {
    switch (event.type) {
      case "delta":
        this.spent ??= NO_TOKENS;
        return undefined;
      case "retry":
        this.spent = addUsage(this.spent ?? NO_TOKENS, event.usage);
        return undefined;
      case "reply":
      case "spend":
        return this.endModelCall(now, event.usage);
      case "tool_started": {
        const { id, name } = event.call;
        const kind = event.mcp ? "mcp" : BUILT_IN_NAMES.includes(name) ? name : "unknown";
        this.tool = { type: "tool", kind, name: event.mcp ? name : kind, callId: id, start: now };
        return undefined;
      }
      case "tool_result":
        return this.endTool(now, event.result.is_error ? "tool_error" : undefined);
      default:
        return undefined;
    }
  }

  /** The operation that the run's end cut short, if any. */
  end(outcome: Outcome | undefined, now: number): Operation | undefined {
    const error = outcome?.error?.code ?? outcome?.status ?? "interrupted";
    if (this.tool) return this.endTool(now, error);
    // Only a model's failure has this field, though it may be unset.
    const hasModelFailed = outcome && "usage" in outcome;
    return this.spent || hasModelFailed ? this.endModelCall(now, outcome?.usage ?? NO_TOKENS, error) : undefined;
  }

  private endModelCall(end: number, last: TokenUsage, error?: string): ModelCall {
    const { since: start, spent = NO_TOKENS } = this;
    [this.since, this.spent] = [end, undefined];
    return { type: "model", start, end, error, usage: addUsage(spent, last) };
  }

  private endTool(end: number, error: string | undefined): ToolRun | undefined {
    const { tool } = this;
    [this.since, this.tool] = [end, undefined];
    return tool && { ...tool, end, error };
  }
}
