import { buffer } from "node:stream/consumers";
import { googleNamesOf, hookViewOf, type Matcher, type ToolIdentity } from "../../bundle/hooks/matcher.ts";
import type { Phase } from "../../bundle/hooks/policy.ts";
import { decodeBytes } from "../../protocol/text-file.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Fields } from "./verdict.ts";

export const MAX_CONTENT_BYTES = 8 * 1024 * 1024;

export interface ForeignCall {
  tool: ToolIdentity;
  /** These are the arguments as Google's payload has them. */
  args: Fields;
  phase: Phase;
  match: Matcher;
  /** The handler's code shows what it expects. An HTTP handler's code is not known. */
  script: string;
}

/** The events of Claude Code and Codex come first, then Gemini CLI's, then Cursor's. */
const EVENTS = {
  pre: ["PreToolUse", "PermissionRequest", "BeforeTool", "preToolUse"],
  post: ["PostToolUse", "AfterTool", "postToolUse"],
};
/**
 * Many guards allow a call when they trip over a missing key. Others search their whole input for a path, so these
 * go only to a script that names them.
 */
const ON_REQUEST = {
  workspace_roots: ["/workspace"],
  transcript_path: "/dev/null",
  permission_mode: "default",
  tool_use_id: "",
  turn_id: "",
  conversation_id: "",
  generation_id: "",
};

/**
 * Builds the keys that a hook written for another agent tool reads. Those tools put different names under the same
 * keys, so a script gets the ones that it mentions. If that leaves several payloads, it must allow them all.
 */
export function foreignPayloads({ tool, args, phase, match, script }: ForeignCall): (Fields & { toolArgs: string })[] {
  // A word after a dot or before a bracket is a method, as in `text.replace(`.
  const mentions = (word: string): boolean =>
    new RegExp(`(?<![\\w.])${word.replace(/\W/g, "\\$&")}(?![\\w(])`).test(script);
  const { foreignNames: names, foreignInputs, copilotName, cursorEvent, patchVerb } = hookViewOf(tool);
  const matched = match(names);
  const mentioned = /tool_?name/i.test(script) ? names.filter(mentions) : [];
  const usual = matched && !googleNamesOf(tool).includes(matched) ? matched : names[0];
  const events = [...EVENTS[phase], ...(phase === "pre" && cursorEvent ? [cursorEvent] : [])];
  const event = events.find(mentions) ?? events[0];

  const paths = args.path === undefined ? {} : { file_path: args.path, filePath: args.path, absolute_path: args.path };
  const inputs = tool.mcp ? [args] : (foreignInputs?.(args) ?? [{}]).map((own) => ({ ...args, ...paths, ...own }));
  // A simulated call may have no address at all, and must still be asked about.
  if (inputs.length === 0) inputs.push(args);
  const payloads = (mentioned.length > 0 ? mentioned : [usual]).flatMap((name) =>
    inputs.map((given: Fields) => {
      const input = name === "apply_patch" && patchVerb ? { ...given, command: patchOf(patchVerb, args) } : given;
      return {
        hook_event_name: event,
        cwd: "/",
        tool_name: name,
        tool_input: event === "beforeMCPExecution" ? JSON.stringify(input) : input,
        toolName: copilotName,
        toolArgs: JSON.stringify(input),
        ...(!tool.mcp && { command: input.command, file_path: input.file_path }),
        ...Object.fromEntries(Object.entries(ON_REQUEST).filter(([key]) => script.includes(key))),
      };
    }),
  );
  const isForeign = /tool_(name|input)|toolArgs/.test(script) || !match(googleNamesOf(tool));
  return phase === "pre" && isForeign ? payloads : payloads.slice(0, 1);
}

/** Cursor shows a hook the file that is about to be read. Its hooks are known by the key of their answer. */
export async function fileContent({ tool, args, phase, script }: ForeignCall, sandbox: Sandbox): Promise<Fields> {
  const isRead = phase === "pre" && hookViewOf(tool).cursorEvent === "beforeReadFile";
  const isWanted = isRead && /\bcontent\b/.test(script) && /\bpermission\b/.test(script);
  // The tool itself explains what is wrong with a path.
  const entry = isWanted ? await sandbox.stat(String(args.path)).catch(() => undefined) : undefined;
  if (entry?.type !== "file") return {};
  if (entry.size > MAX_CONTENT_BYTES)
    throw new Error(`it checks a file's content, and this one is over ${MAX_CONTENT_BYTES} bytes`);
  return { content: decodeBytes(await buffer(await sandbox.read(String(args.path), { length: MAX_CONTENT_BYTES }))) };
}

function patchOf(verb: string, { path, old_text, content }: Fields): string {
  const lines = (sign: string, text: unknown): string => (text ? `${String(text).replace(/^/gm, sign)}\n` : "");
  const hunk = (verb === "Update" ? "@@\n" : "") + lines("-", old_text) + lines("+", content);
  return `*** Begin Patch\n*** ${verb} File: ${path}\n${hunk}*** End Patch`;
}
