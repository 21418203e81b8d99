import { posix } from "node:path";
import type { Skill } from "../../bundle/bundle.ts";
import { TOOL_NAMES } from "../../bundle/hooks/matcher.ts";
import { shorten } from "../../bundle/text.ts";
import { textOf } from "../../protocol/conversation.ts";
import type { Tool, ToolOutput } from "../tool.ts";

type Arguments = Record<string, unknown>;
export type ToolIdentity = Pick<Tool, "name" | "mcp">;

const MAX_ERROR_LENGTH = 16_000;
const STDERR_HEADING = "[STDERR]\n";

/** The keys that hooks written for either of Google's base agents read, added beside our own. */
const PUBLISHED: Record<string, (args: Arguments) => Arguments> = {
  code_execution: ({ language }) => ({ language: language ?? "bash" }),
  read_file: ({ path, start_line, end_line, byte_offset }) => ({
    AbsolutePath: path,
    StartLine: start_line,
    EndLine: end_line,
    ContentOffset: byte_offset,
  }),
  write_file: ({ path, content }) => ({ TargetFile: path, CodeContent: content, Overwrite: true }),
  edit_file: ({ path, old_text, new_text }) => ({
    content: new_text,
    TargetFile: path,
    TargetContent: old_text,
    ReplacementContent: new_text,
  }),
  list_files: ({ path }) => ({ DirectoryPath: path }),
  delete_file: ({ path }) => ({ TargetFile: path }),
};

export function namesOf({ name, mcp }: ToolIdentity): string[] {
  return mcp ? [`${mcp.server}:${mcp.tool}`, mcp.tool, name] : (TOOL_NAMES.get(name) ?? [name]);
}

export function hookArguments({ name, mcp }: ToolIdentity, given: Arguments, skills: Skill[]): Arguments {
  const published = mcp ? undefined : PUBLISHED[name];
  if (!published) return given;
  const args = typeof given.path === "string" ? { ...given, path: oneSpelling(given.path, skills) } : given;
  return { ...args, ...published(args) };
}

/** What a post hook is told: a command's stderr, or why the tool failed. */
export function errorOf({ name }: ToolIdentity, { content, is_error }: ToolOutput): string | undefined {
  const text = textOf(content);
  const start = name === "code_execution" && text.startsWith("[STDOUT]") ? text.indexOf(STDERR_HEADING) : -1;
  const error = start >= 0 ? text.slice(start + STDERR_HEADING.length) : is_error && text;
  return error ? shorten(error.trim(), MAX_ERROR_LENGTH) : undefined;
}

/** Absolute, and not by way of the links that Berth itself makes. */
function oneSpelling(given: string, skills: Skill[]): string {
  const path = posix.resolve("/", given).replace(/^\/\.agents(?=\/workspace(\/|$))/, "");
  const isLinked = /^\/skills(\/|$)/.test(path) && skills.some(({ folder }) => folder.startsWith("/.agents/"));
  return isLinked ? `/.agents${path}` : path;
}
