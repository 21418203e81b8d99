import { builtInTool } from "../../harness/tools/built-in.ts";
import type { ToolDefinition } from "../../harness/tools/define-tool.ts";
import type { BaseAgent } from "../../protocol/agent.ts";
import { type ToolResult, textOf } from "../../protocol/conversation.ts";
import type { McpOrigin, OpenedCall } from "../../protocol/events.ts";
import type { Typed } from "../../protocol/stream.ts";

/** Such a step is streamed as its start and one delta. */
export interface WholeStep {
  start: Typed;
  delta: Typed;
}

function mcpNames({ server, tool }: McpOrigin): object {
  return { name: `${server}:${tool}`, server_name: server };
}

function renamedIn(base: BaseAgent | undefined, name: string): ToolDefinition["renamed"] {
  const isNewer = base === "antigravity-preview-09-2026" || base === "antigravity-preview-latest";
  return isNewer ? builtInTool(name)?.renamed : undefined;
}

function whole(type: string, identity: object, body: object): WholeStep {
  return { start: { type, ...identity }, delta: { type, ...body } };
}

export function callStep({ call: { id, name, arguments: args }, mcp }: OpenedCall, base?: BaseAgent): WholeStep {
  if (mcp) return whole("mcp_server_tool_call", { id }, { ...mcpNames(mcp), arguments: args });
  const step = builtInTool(name)?.step;
  if (step) return whole(`${name}_call`, { id }, { arguments: step.arguments(args) });
  const renamed = renamedIn(base, name);
  return {
    start: { type: "function_call", id, name: renamed?.name ?? name, arguments: {} },
    delta: { type: "arguments_delta", arguments: JSON.stringify(renamed?.arguments(args) ?? args) },
  };
}

export function resultStep({ call: { name }, mcp }: OpenedCall, result: ToolResult, base?: BaseAgent): WholeStep {
  const { call_id, content, is_error, step_result } = result;
  if (mcp) {
    const body = step_result ?? { result: textOf(content), is_error };
    return whole("mcp_server_tool_result", { call_id }, { ...mcpNames(mcp), result: body });
  }
  const step = builtInTool(name)?.step;
  if (step) return whole(`${name}_result`, { call_id }, { result: step.result(result), is_error });
  const shown = renamedIn(base, name)?.name ?? name;
  return whole("function_result", { call_id, name: shown, is_error }, { name: shown, is_error, result: content });
}
