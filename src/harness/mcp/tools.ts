import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import * as z from "zod";
import { BerthError } from "../../protocol/errors.ts";
import type { Notice } from "../../protocol/events.ts";
import type { ToolDeclaration } from "../../protocol/tools.ts";
import type { Tool } from "../tool.ts";
import type { McpConnection } from "./connection.ts";
import { flatSchema } from "./flat-schema.ts";
import { modelNameOf } from "./names.ts";
import { outputOf } from "./results.ts";

export type McpDeclaration = Extract<ToolDeclaration, { type: "mcp_server" }>;

export interface Listing {
  connection: McpConnection;
  listed: ListedTool[];
  allowed: McpDeclaration["allowed_tools"];
}

/** With the built-in tools, this stays under the 128 that OpenAI takes. */
export const MAX_TOOLS = 100;
export const MAX_DESCRIPTION_LENGTH = 4000;
export const MAX_SCHEMA_LENGTH = 50_000;

/** Builds the servers' tools for the model. Their order is fixed, so that providers' caches hit from run to run. */
export function mcpTools(listings: Listing[], reservedNames: string[]): { tools: Tool[]; notices: Notice[] } {
  const taken = new Set(reservedNames);
  const tools: Tool[] = [];
  const notices: Notice[] = [];
  for (const { connection, listed, allowed } of listings) {
    const server = connection.name;
    const note = (problem: string): number =>
      notices.push({ code: "tool_unavailable", message: `The MCP server "${server}" ${problem}.` });
    const byName = new Map(listed.map((tool) => [tool.name, tool]));
    if (byName.size === 0) note("has no tools");
    for (const name of [...new Set(allowedNames(allowed, [...byName.keys()]))].sort()) {
      const tool = byName.get(name);
      if (!tool) note(`has no tool "${name}", which allowed_tools names`);
      else if (JSON.stringify(tool.inputSchema).length > MAX_SCHEMA_LENGTH) {
        note(`describes "${name}" in over ${MAX_SCHEMA_LENGTH} characters of schema, so it is not offered`);
      } else {
        const modelName = modelNameOf({ server, tool: name }, taken);
        taken.add(modelName);
        tools.push(toolOf(modelName, tool, connection));
      }
      if (tools.length > MAX_TOOLS) {
        const problem = `The MCP server "${server}" has ${byName.size} tools, and a run takes ${MAX_TOOLS} from all servers.`;
        throw new BerthError("failed_precondition", `${problem} Name those that the agent needs in allowed_tools.`);
      }
    }
  }
  return { tools, notices };
}

function allowedNames(allowed: Listing["allowed"], all: string[]): string[] {
  if (!allowed) return all;
  const offered: string[] = [];
  const withheld = new Set<string>();
  for (const entry of allowed) {
    const { mode, tools = all } = typeof entry === "string" ? { mode: undefined, tools: [entry] } : entry;
    if (mode?.toLowerCase() === "none") for (const name of tools) withheld.add(name);
    else for (const name of tools) offered.push(name);
  }
  return offered.filter((name) => !withheld.has(name));
}

function toolOf(name: string, tool: ListedTool, connection: McpConnection): Tool<Record<string, unknown>> {
  return {
    name,
    description: (tool.description || tool.title || tool.name).slice(0, MAX_DESCRIPTION_LENGTH),
    // The server checks its own arguments.
    parameters: z.record(z.string(), z.unknown()),
    schema: flatSchema(tool.inputSchema),
    mcp: { server: connection.name, tool: tool.name },
    run: async (args, { signal }) => outputOf(await connection.call(tool, args, signal)),
  };
}
