import * as z from "zod";
import type { ToolSpec } from "../models/model.ts";
import type { TextPart, ToolCall } from "../protocol/conversation.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Emit } from "../protocol/events.ts";
import { describeIssues } from "../protocol/validate.ts";
import type { CallMeter } from "./call-meter.ts";
import type { Guard, GuardContext } from "./guard.ts";
import { aside, type CallState, UNANSWERED } from "./history.ts";
import { failure, type Tool, type ToolOutput } from "./tool.ts";

export interface Toolbox {
  tools: readonly Tool[];
  /** These are the client's own tools. A call to one pauses the run. */
  functions: readonly ToolSpec[];
  guard?: Guard;
}

export function specOf({ name, description, parameters, schema }: Tool): ToolSpec {
  const { $schema: _, ...shown } = schema ?? z.toJSONSchema(parameters, { io: "input" });
  return { name, description, parameters: shown };
}

/**
 * Takes a call through its hooks and its tool, and stores each stage. It throws only if the log does: whatever else
 * goes wrong is a result that tells the model what to try next.
 */
export async function callTool(
  call: ToolCall,
  toolbox: Toolbox,
  outer: Omit<GuardContext, "tool"> & { meter?: CallMeter },
): Promise<void> {
  const { guard } = toolbox;
  const { signal } = outer;
  const opened = { call, mcp: toolbox.tools.find(({ name }) => name === call.name)?.mcp };
  const failed = (error: unknown, state: CallState): ToolOutput =>
    failure(signal.aborted ? UNANSWERED[state] : messageOf(error));
  // A hook may be the first to learn that the sandbox was restarted, which the model must hear of too.
  const notes: string[] = [];
  const emit: Emit = (event) => {
    if (event.type === "notice") notes.push(event.message);
    return outer.emit(event);
  };
  const answer = (output: ToolOutput): Promise<void> => {
    const content = [
      ...output.content,
      ...notes.splice(0).map((note): TextPart => ({ type: "text", text: `\n${note}` })),
    ];
    return emit({ type: "tool_result", result: { call_id: call.id, name: call.name, ...output, content } });
  };

  await emit({ type: guard ? "tool_proposed" : "tool_started", ...opened });
  let checked: ToolCall;
  let context: GuardContext;
  try {
    const { tool, args } = prepare(call, toolbox);
    checked = { ...call, arguments: args as ToolCall["arguments"] };
    context = { ...outer, emit, tool };
    const denial = await guard?.before(checked, context);
    if (denial !== undefined) throw new Error(`Blocked by hook: ${denial}`);
  } catch (error) {
    return answer(failed(error, "waiting"));
  }
  if (guard) await emit({ type: "tool_started", proposed: true, ...opened });
  const output = await context.tool.run(checked.arguments, context).catch((error) => failed(error, "started"));
  await outer.meter?.close();
  // The result is stored first, so that it is kept whatever happens to a post hook.
  await answer(output);
  await guard?.after(checked, output, context).catch(() => {});
  for (const note of notes) await emit(aside(note));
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
