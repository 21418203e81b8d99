import { BUILT_IN_TOOLS, builtInTool } from "../../harness/tools/built-in.ts";
import type { HookView, ToolDefinition } from "../../harness/tools/define-tool.ts";

export interface ToolIdentity {
  name: string;
  mcp?: { server: string; tool: string };
}

/** Lists a tool's own name and those that Google's base agents have for it. */
export function googleNamesOf({ name, mcp }: ToolIdentity): string[] {
  if (mcp) return [`${mcp.server}:${mcp.tool}`, mcp.tool, name];
  const { renamed, hooks } = builtInTool(name) ?? {};
  return [name, renamed?.name ?? [], hooks?.aliases ?? []].flat();
}

export function hookViewOf({ name, mcp }: ToolIdentity): HookView {
  if (!mcp) return builtInTool(name)?.hooks ?? { foreignNames: [name], copilotName: name };
  const { server, tool } = mcp;
  const foreignNames = [`mcp__${server}__${tool}`, `mcp_${server}_${tool}`, `MCP:${tool}`, tool];
  return { foreignNames, copilotName: `${server}-${tool}`, cursorEvent: "beforeMCPExecution" };
}

/** Lists every name by which a rule can match a tool. */
export function allNamesOf(tool: ToolIdentity): string[] {
  const { foreignNames, copilotName } = hookViewOf(tool);
  return [...googleNamesOf(tool), ...foreignNames, copilotName];
}

export function builtInToolsFor(match: Matcher): ToolDefinition[] {
  return BUILT_IN_TOOLS.filter((tool) => match(allNamesOf(tool)));
}

/** Returns the first of a tool's names that the pattern matches as a whole. */
export type Matcher = (names: readonly string[]) => string | undefined;

function matchesAll(pattern: string): boolean {
  return ["", "*", ".*"].includes(pattern);
}

/** Rejects if the pattern is not RE2. */
export async function compileMatcher(pattern: string): Promise<Matcher> {
  if (matchesAll(pattern)) return (names) => (names.includes("write_file") ? "write_file" : names[0]);
  const expression = (await import("re2js")).RE2JS.compile(pattern);
  // Other tools search a name for the pattern, so their rules for MCP often give only its start.
  const startsMcpName = (name: string): boolean =>
    pattern.includes("mcp_") && name.startsWith("mcp_") && expression.matcher(name).lookingAt();
  return (names) => names.find((name) => expression.matches(name) || startsMcpName(name));
}
