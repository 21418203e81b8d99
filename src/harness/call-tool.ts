import { z } from "zod";
import type { ToolSpec } from "../models/model.ts";
import type { ToolCall } from "../protocol/conversation.ts";
import { messageOf } from "../protocol/errors.ts";
import { describeIssues } from "../protocol/validate.ts";
import { failure, type Tool, type ToolContext, type ToolOutput } from "./tool.ts";

export function specOf({ name, description, parameters }: Tool): ToolSpec {
  const { $schema: _, ...schema } = z.toJSONSchema(parameters, { io: "input" });
  return { name, description, parameters: schema };
}

/** Never throws: whatever goes wrong is a result that tells the model what to try next. */
export async function callTool(call: ToolCall, tools: readonly Tool[], context: ToolContext): Promise<ToolOutput> {
  try {
    const { tool, args } = prepare(call, tools);
    return await tool.run(args, context);
  } catch (error) {
    return failure(context.signal.aborted ? "The run was stopped during this call." : messageOf(error));
  }
}

function prepare(call: ToolCall, tools: readonly Tool[]): { tool: Tool; args: unknown } {
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) {
    throw new Error(`There is no tool "${call.name}". Use one of: ${tools.map(({ name }) => name).join(", ")}.`);
  }
  const parsed = tool.parameters.safeParse(call.arguments, { reportInput: true });
  if (parsed.success && call.malformed === undefined) return { tool, args: parsed.data };
  const problem = parsed.error && !call.malformed ? describeIssues(parsed.error.issues) : "They are not a JSON object.";
  const schema = JSON.stringify(specOf(tool).parameters);
  throw new Error(`The arguments are not valid. ${problem} Call ${tool.name} again with arguments that fit ${schema}`);
}
