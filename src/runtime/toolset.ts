import type { Bundle } from "../bundle/bundle.ts";
import type { Tool } from "../harness/tool.ts";
import { codeExecution } from "../harness/tools/code-execution.ts";
import { FILE_TOOLS } from "../harness/tools/sandbox-tools.ts";
import { useSkill } from "../harness/tools/use-skill.ts";
import { BerthError } from "../protocol/errors.ts";
import type { Notice } from "../protocol/events.ts";
import type { ToolDeclaration } from "../protocol/tools.ts";

export function checkTools(declared: readonly ToolDeclaration[] = []): void {
  const outside = declared.find(({ type }) => type === "function" || type === "mcp_server");
  if (outside) throw new BerthError("invalid_request", `Tools of type ${outside.type} are not supported. Remove them.`);
}

/** The tools that the model is offered. File tools come with the environment, whatever the request declares. */
export function toolset(
  bundle: Bundle,
  declared: readonly ToolDeclaration[] = [{ type: "code_execution" }],
): { tools: Tool[]; notices: Notice[] } {
  const shell = declared.some(({ type }) => type === "code_execution") ? [codeExecution] : [];
  const skills = bundle.skills.length > 0 ? [useSkill(bundle.skills)] : [];
  const notices = declared
    .filter(({ type }) => type !== "code_execution")
    .map(({ type }) => ({ code: "tool_unavailable", message: `${type} is not offered: the sandbox has no network.` }));
  return { tools: [...shell, ...FILE_TOOLS, ...skills], notices };
}
