import { BUILT_IN_NAMES } from "../../harness/tools/built-in.ts";
import { NO_TOKENS, type TokenUsage } from "../../protocol/conversation.ts";
import { addUsage, type Outcome, opensCall, type RunEvent } from "../../protocol/events.ts";

/** Times are in milliseconds since the epoch. `error` is a code, never a message. */
interface Timed {
  start: number;
  end: number;
  error?: string;
}

export interface ModelCall extends Timed {
  type: "model";
  /** This sums every attempt. */
  usage: TokenUsage;
  /** This is set if it is not the run's model. */
  model?: string;
}

export interface ToolRun extends Timed {
  type: "tool";
  /** This is a built-in tool's name, `mcp`, or `unknown` for a name that the model made up. */
  kind: string;
  name: string;
  callId: string;
}

export type Operation = ModelCall | ToolRun;

/** Finds the model calls and tool calls in a run's events. A model call begins where the work before it ended. */
export class Operations {
  private tool: Omit<ToolRun, "end"> | undefined;
  /** This is set from the first event of the model call under way. */
  private spent: TokenUsage | undefined;

  constructor(private since: number) {}

  /** Returns the operation that this event ends, if any. */
  apply(event: RunEvent, now: number): Operation | undefined {
    if (opensCall(event)) {
      const { id, name } = event.call;
      const kind = event.mcp ? "mcp" : BUILT_IN_NAMES.includes(name) ? name : "unknown";
      this.tool = { type: "tool", kind, name: event.mcp ? name : kind, callId: id, start: now };
      this.since = now;
    }
    const spent = addUsage(this.spent ?? NO_TOKENS, event);
    switch (event.type) {
      case "hook":
        this.since = now;
        return undefined;
      case "accrued":
      case "delta":
      case "retry":
        this.spent = spent;
        return undefined;
      case "reply":
        return this.endModelCall(now, spent);
      case "spend":
        return { ...this.endModelCall(now, spent, event.error), model: event.model };
      case "tool_result":
        return this.endTool(now, event.result.is_error ? "tool_error" : undefined);
      default:
        return undefined;
    }
  }

  /** Returns the operation that the run's end cut short, if any. */
  end(outcome: Outcome | undefined, now: number): Operation | undefined {
    const error = outcome?.error?.code ?? outcome?.status ?? "interrupted";
    if (this.tool) return this.endTool(now, error);
    return this.spent && this.endModelCall(now, this.spent, error);
  }

  private endModelCall(end: number, usage: TokenUsage, error?: string): ModelCall {
    const start = this.since;
    [this.since, this.spent] = [end, undefined];
    return { type: "model", start, end, error, usage };
  }

  private endTool(end: number, error: string | undefined): ToolRun | undefined {
    const { tool } = this;
    [this.since, this.tool] = [end, undefined];
    return tool && { ...tool, end, error };
  }
}
