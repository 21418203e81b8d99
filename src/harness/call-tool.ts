import * as z from "zod";
import type { ToolSpec } from "../models/model.ts";
import type { TextPart, ToolCall } from "../protocol/conversation.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Emit } from "../protocol/events.ts";
import { describeIssues } from "../protocol/validate.ts";
import type { Guard, GuardContext } from "./guard.ts";
import { type CallState, UNANSWERED } from "./history.ts";
import { failure, type Tool, type ToolOutput } from "./tool.ts";

export interface Toolbox {
  tools: readonly Tool[];
  /** The client's own tools. A call to one pauses the run. */
  functions: readonly ToolSpec[];
  guard?: Guard;
}

export function specOf({ name, description, parameters, schema }: Tool): ToolSpec {
  const { $schema: _, ...shown } = schema ?? z.toJSONSchema(parameters, { io: "input" });
  return { name, description, parameters: shown };
}

/** Never throws: whatever goes wrong is a result that tells the model what to try next. */
export async function callTool(
  call: ToolCall,
  toolbox: Toolbox,
  outer: Omit<GuardContext, "tool">,
): Promise<ToolOutput> {
  // A hook may be the first to learn that the sandbox was restarted, which the model must hear of too.
  const notes: TextPart[] = [];
  const emit: Emit = (event) => {
    if (event.type === "notice") notes.push({ type: "text", text: `\n${event.message}` });
    return outer.emit(event);
  };
  const output = await runGuarded(call, toolbox, { ...outer, emit });
  return { ...output, content: [...output.content, ...notes] };
}

async function runGuarded(call: ToolCall, toolbox: Toolbox, outer: Omit<GuardContext, "tool">): Promise<ToolOutput> {
  const failed = (error: unknown, state: CallState): ToolOutput =>
    failure(outer.signal.aborted ? UNANSWERED[state] : messageOf(error));
  try {
    const { tool, args } = prepare(call, toolbox);
    const context = { ...outer, tool };
    const checked = { ...call, arguments: args as ToolCall["arguments"] };
    const denial = await toolbox.guard?.before(checked, context);
    if (denial !== undefined) return failure(`Blocked by hook: ${denial}`);
    const output = await tool.run(args, context).catch((error) => failed(error, "started"));
    // The call has run, so nothing may take its result away.
    await toolbox.guard?.after(checked, output, context).catch(() => {});
    return output;
  } catch (error) {
    return failed(error, "waiting");
  }
}

function prepare(call: ToolCall, { tools, functions }: Toolbox): { tool: Tool; args: unknown } {
  const tool = tools.find(({ name }) => name === call.name);
  const names = [...tools, ...functions].map(({ name }) => name);
  if (!names.includes(call.name)) throw new Error(`There is no tool "${call.name}". Use one of: ${names.join(", ")}.`);
  if (!tool) throw new Error(`The arguments are not a JSON object. Call ${call.name} again.`);
  const parsed = tool.parameters.safeParse(call.arguments, { reportInput: true });
  if (parsed.success && call.malformed === undefined) return { tool, args: parsed.data };
  const problem = parsed.error && !call.malformed ? describeIssues(parsed.error.issues) : "They are not a JSON object.";
  const schema = JSON.stringify(specOf(tool).parameters);
  throw new Error(`The arguments are not valid. ${problem} Call ${tool.name} again with arguments that fit ${schema}`);
}
