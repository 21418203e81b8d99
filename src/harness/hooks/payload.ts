import { posix } from "node:path";
import type { Skill } from "../../bundle/bundle.ts";
import type { ToolIdentity } from "../../bundle/hooks/matcher.ts";
import { shorten } from "../../bundle/text.ts";
import { textOf } from "../../protocol/conversation.ts";
import type { ToolOutput } from "../tool.ts";
import { builtInTool } from "../tools/built-in.ts";
import type { RawArguments } from "../tools/define-tool.ts";

const MAX_ERROR_LENGTH = 16_000;

export function hookArguments({ name, mcp }: ToolIdentity, given: RawArguments, skills: Skill[]): RawArguments {
  if (mcp) return given;
  const { hooks, renamed } = builtInTool(name) ?? {};
  const args = typeof given.path === "string" ? { ...given, path: normalPath(given.path, skills) } : given;
  return { ...args, ...hooks?.arguments?.(args, skills), ...renamed?.arguments(args) };
}

/** A post hook is told a command's stderr, or why the tool failed. */
export function errorOf({ name }: ToolIdentity, { content, is_error }: ToolOutput): string | undefined {
  const text = textOf(content);
  const error = builtInTool(name)?.hooks?.error?.(text) ?? (is_error && text);
  return error ? shorten(error.trim(), MAX_ERROR_LENGTH) : undefined;
}

/** A rule has to know only one spelling of a path: absolute, and without the links that Berth itself makes. */
function normalPath(given: string, skills: Skill[]): string {
  const path = posix.resolve("/", given).replace(/^\/\.agents(?=\/workspace(\/|$))/, "");
  const isLinked =
    /^\/skills(\/|$)/.test(path) && skills.length > 0 && skills.every(({ folder }) => folder.startsWith("/.agents/"));
  return isLinked ? `/.agents${path}` : path;
}
