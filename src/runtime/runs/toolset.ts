import type { Bundle } from "../../bundle/bundle.ts";
import { findingText } from "../../bundle/findings.ts";
import type { Tool } from "../../harness/tool.ts";
import { BUILT_IN_NAMES, BUILT_IN_TOOLS } from "../../harness/tools/built-in.ts";
import { withServices } from "../../harness/tools/define-tool.ts";
import type { Search } from "../../harness/web/search.ts";
import type { ToolSpec } from "../../models/model.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Notice } from "../../protocol/events.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { ToolDeclaration } from "../../protocol/tools.ts";
import type { McpServers } from "../agents/mcp-servers.ts";

/** The user is told why an optional tool is not offered. */
const MISSING = {
  skills: "the agent has no skills",
  fetch: "the environment has no network",
  search: "no search engine is configured. Set BERTH_SEARXNG_URL or BERTH_BRAVE_KEY, or BERTH_SEARCH=gemini",
};

export async function checkTools(mcp: McpServers, project: string, declared: ToolDeclaration[] = []): Promise<void> {
  const taken = new Set(BUILT_IN_NAMES);
  for (const { name } of functionsOf(declared)) {
    if (taken.has(name))
      throw new BerthError("invalid_request", `Another tool is named "${name}". Rename the function.`);
    taken.add(name);
  }
  await mcp.check(project, declared);
}

export function functionsOf(declared: readonly ToolDeclaration[] = []): ToolSpec[] {
  return declared
    .filter((tool) => tool.type === "function")
    .map(({ name, description = "", parameters }) => ({
      name,
      description,
      parameters: { type: "object", properties: {}, ...parameters },
    }));
}

/** Picks the built-in tools that the model is offered. */
export function toolset(
  { bundle, fetch, search }: { bundle: Bundle; fetch?: Fetch; search?: Search },
  declared: readonly ToolDeclaration[] | undefined,
): { tools: Tool[]; notices: Notice[] } {
  const isDeclared = (name: string): boolean | undefined => declared?.some(({ type }) => type === name);
  const unmatched = isDeclared("mcp_server") ? [] : (bundle.hooks?.unmatched ?? []);
  const notices: Notice[] = unmatched.map((finding) => ({ code: "agent_files", message: findingText(finding) }));
  const services = { fetch, search, skills: bundle.skills.length > 0 ? bundle.skills : undefined };
  const tools: Tool[] = [];
  for (const tool of BUILT_IN_TOOLS) {
    if (tool.isOptional && declared && !isDeclared(tool.name)) continue;
    const missing = tool.needs?.find((need) => !services[need]);
    if (!missing) tools.push(withServices(tool, services));
    else if (tool.isOptional) {
      const code = declared ? "tool_unavailable" : "default_tool_unavailable";
      notices.push({ code, message: `${tool.name} is not offered: ${MISSING[missing]}.` });
    }
  }
  return { tools, notices };
}
