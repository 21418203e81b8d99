import type { ToolCall } from "../protocol/conversation.ts";
import type { Emit } from "../protocol/events.ts";
import type { Tool, ToolContext, ToolOutput } from "./tool.ts";

export interface GuardContext extends ToolContext {
  tool: Tool;
  emit: Emit;
}

/** Stands between the model and its tools. It sees a call's arguments as the tool will: checked, with defaults. */
export interface Guard {
  /** Returns the reason why the call may not run, if there is one. */
  before(call: ToolCall, context: GuardContext): Promise<string | undefined>;
  after(call: ToolCall, output: ToolOutput, context: GuardContext): Promise<void>;
}
