import type { Bundle } from "../bundle/bundle.ts";
import type { Tool } from "../harness/tool.ts";
import { codeExecution } from "../harness/tools/code-execution.ts";
import { googleSearch } from "../harness/tools/google-search.ts";
import { FILE_TOOLS } from "../harness/tools/sandbox-tools.ts";
import { urlContext } from "../harness/tools/url-context.ts";
import { useSkill } from "../harness/tools/use-skill.ts";
import type { Search } from "../harness/web/search.ts";
import { BerthError } from "../protocol/errors.ts";
import type { Notice } from "../protocol/events.ts";
import type { Fetch } from "../protocol/fetch.ts";
import type { ToolDeclaration } from "../protocol/tools.ts";

const DEFAULT_TOOLS: ToolDeclaration[] = [
  { type: "code_execution" },
  { type: "google_search" },
  { type: "url_context" },
];

export interface ToolSources {
  bundle: Bundle;
  /** Undefined when the environment has no network. */
  fetch: Fetch | undefined;
  search: Search | undefined;
}

export function checkTools(declared: readonly ToolDeclaration[] = []): void {
  const outside = declared.find(({ type }) => type === "function" || type === "mcp_server");
  if (outside) throw new BerthError("invalid_request", `Tools of type ${outside.type} are not supported. Remove them.`);
}

/** The tools that the model is offered. File tools come with the environment, whatever the request declares. */
export function toolset(
  { bundle, fetch, search }: ToolSources,
  declared: readonly ToolDeclaration[] | undefined,
): { tools: Tool[]; notices: Notice[] } {
  const wanted = new Set((declared ?? DEFAULT_TOOLS).map(({ type }) => type));
  const tools: Tool[] = [...(wanted.has("code_execution") ? [codeExecution] : []), ...FILE_TOOLS];
  if (bundle.skills.length > 0) tools.push(useSkill(bundle.skills));

  const notices: Notice[] = [];
  const webTools = { url_context: fetch && urlContext(fetch), google_search: fetch && search && googleSearch(search) };
  for (const name of ["url_context", "google_search"] as const) {
    if (!wanted.has(name)) continue;
    const tool = webTools[name];
    if (tool) {
      tools.push(tool);
      continue;
    }
    const cause = fetch
      ? "no search engine is configured. Set BERTH_SEARXNG_URL or BERTH_BRAVE_KEY, or BERTH_SEARCH=gemini"
      : "the environment has no network";
    const code = declared ? "tool_unavailable" : "default_tool_unavailable";
    notices.push({ code, message: `${name} is not offered: ${cause}.` });
  }
  return { tools, notices };
}
