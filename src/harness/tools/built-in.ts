import type { ToolCall } from "../../protocol/conversation.ts";
import { codeExecution } from "./code-execution.ts";
import type { ToolDefinition } from "./define-tool.ts";
import { deleteFile } from "./delete-file.ts";
import { editFile } from "./edit-file.ts";
import { googleSearch } from "./google-search.ts";
import { listFiles } from "./list-files.ts";
import { readFile } from "./read-file.ts";
import { urlContext } from "./url-context.ts";
import { useSkill } from "./use-skill.ts";
import { writeFile } from "./write-file.ts";

/** The model is offered the tools in this order. */
export const BUILT_IN_TOOLS: ToolDefinition[] = [
  codeExecution,
  readFile,
  writeFile,
  editFile,
  listFiles,
  deleteFile,
  useSkill,
  urlContext,
  googleSearch,
];

export const BUILT_IN_NAMES = BUILT_IN_TOOLS.map(({ name }) => name);

export function builtInTool(name: string): ToolDefinition | undefined {
  return BUILT_IN_TOOLS.find((tool) => tool.name === name);
}

/** Says what a call is about: the argument that its tool shows, or else all of them. */
export function subjectOf({ name, arguments: args }: ToolCall): string {
  const { code, subject = code } = builtInTool(name)?.display(args) ?? {};
  return String((subject && args[subject]) ?? JSON.stringify(args));
}
