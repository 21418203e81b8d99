import type { z } from "zod";
import type { Meter } from "../models/model.ts";
import type { ToolResult } from "../protocol/conversation.ts";
import type { McpOrigin } from "../protocol/events.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";

export interface ToolContext {
  sandbox: Sandbox;
  signal: AbortSignal;
  /** Commands start here, or else in `/`. */
  workingFolder?: string;
  /** A tool that calls a model reports the tokens here. */
  meter?: Meter;
}

export type ToolOutput = Omit<ToolResult, "call_id" | "name">;

/** The loop needs only this much of a tool, whether it is built in or comes from an MCP server. */
export interface Tool<Arguments = unknown, Context = ToolContext> {
  name: string;
  description: string;
  parameters: z.ZodType<Arguments>;
  /** A tool that came with its own JSON Schema shows that to the model in place of `parameters`. */
  schema?: Record<string, unknown>;
  mcp?: McpOrigin;
  /** Its calls may run beside others, because they change nothing and share no rate limit. */
  isParallelSafe?: boolean;
  /** A thrown error becomes a failed result, so its message should say what to try next. */
  run(args: Arguments, context: Context): Promise<ToolOutput>;
}

export function success(text: string): ToolOutput {
  return { content: [{ type: "text", text }], is_error: false };
}

export function failure(text: string): ToolOutput {
  return { content: [{ type: "text", text }], is_error: true };
}
