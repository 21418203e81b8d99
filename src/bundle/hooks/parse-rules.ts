import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../limits.ts";
import { shorten } from "../text.ts";
import { type Located, Mistake, parseLocatedJson } from "./located-json.ts";
import { compileMatcher } from "./matcher.ts";
import type { Handler, HookRule } from "./policy.ts";

export const DEFAULT_TIMEOUT_SECONDS = 30;
const EVENTS = { pre: "pre_tool_execution", post: "post_tool_execution" } as const;
const GROUP_KEYS = [...Object.values(EVENTS), "enabled"];
const FOREIGN_EVENT = /^((pre|post)ToolUse|(before|after)[A-Z][a-z]+|PermissionRequest|SessionStart|Stop)$/i;
/** The agent can write where these lead in the sandbox, so a script there is no guard. */
const FOREIGN_FOLDER = /\$\{?((?:CLAUDE|CURSOR|GEMINI)_PROJECT_DIR|CLAUDE_PLUGIN_ROOT)\}?"?\//;
const HANDLER_KEYS = { command: ["command"], http: ["url", "headers"] };

/** Returns the rules of the enabled groups. Throws a `Mistake` at the first thing that is wrong, in any group. */
export async function parseRules(source: string): Promise<HookRule[]> {
  const top = membersOf(await parseLocatedJson(source), "The file");
  refuseForeignShape(top);
  const groups = [...top].filter(([name]) => name !== "$schema").map(([name, node]) => parseGroup(name, node));
  const all = groups.flatMap(({ rules }) => rules);
  if (all.reduce((sum, { handlers }) => sum + handlers.length, 0) > LIMITS.hookHandlers) {
    throw new Mistake(1, `There are more than ${LIMITS.hookHandlers} handlers. Let one script make several checks.`);
  }
  for (const rule of all) await checkMatcher(rule);
  return groups.flatMap(({ enabled, rules }) => (enabled ? rules : []));
}

/** Other tools list handlers under their own events, at the top or under "hooks". Their scripts work in our shape. */
function refuseForeignShape(top: Map<string, Located>): void {
  const wrapped = top.get("hooks")?.value;
  for (const [event, { line, value }] of wrapped instanceof Map ? wrapped : top) {
    if (!FOREIGN_EVENT.test(event) || !Array.isArray(value)) continue;
    const rule = '{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh /.agents/hooks/guard.sh"}]}';
    const fix = `Keep the scripts and matchers, and list them as {"guard": {"${EVENTS.pre}": [${rule}]}}.`;
    throw new Mistake(line, `"${event}" is an event of another agent tool. ${fix}`);
  }
}

function parseGroup(group: string, node: Located): { enabled: boolean; rules: HookRule[] } {
  if (GROUP_KEYS.includes(group) && !(node.value instanceof Map)) {
    throw new Mistake(node.line, `"${group}" belongs in a named group: {"my-guard": {"${group}": …}}.`);
  }
  const members = membersOf(node, `The group "${shorten(group, 80)}"`);
  if (group === "hooks" && [...members.values()].some(({ value }) => value instanceof Map)) {
    throw new Mistake(node.line, 'Remove the wrapping "hooks" key: the groups go at the top of the file.');
  }
  allowOnly(members, GROUP_KEYS);
  const enabled = members.get("enabled") ?? { line: node.line, value: true };
  if (typeof enabled.value !== "boolean") throw new Mistake(enabled.line, '"enabled" must be true or false, unquoted.');
  const rules = (["pre", "post"] as const).flatMap((phase) =>
    listOf(members, EVENTS[phase]).map((rule) => ({ group, phase, ...parseRule(rule) })),
  );
  return { enabled: enabled.value, rules };
}

function parseRule(node: Located): Pick<HookRule, "line" | "matcher" | "handlers"> {
  const members = membersOf(node, "A rule");
  allowOnly(members, ["matcher", "hooks"]);
  const { line, value: matcher } = members.get("matcher") ?? { line: node.line, value: "" };
  if (typeof matcher !== "string") throw new Mistake(line, '"matcher" must be one string, such as "a|b".');
  const handlers = listOf(members, "hooks").map(parseHandler);
  if (handlers.length === 0) throw new Mistake(node.line, 'This rule has no handler. List one under "hooks".');
  return { line, matcher, handlers };
}

function parseHandler(node: Located): Handler {
  const members = membersOf(node, "A handler");
  const field = (key: string, value: Located["value"] = null): Located =>
    members.get(key) ?? { line: node.line, value };
  const { value: typed, line: typeLine } = field("type");
  const type = typeof typed === "string" && typed.trim().toLowerCase();
  if (type !== "command" && type !== "http") throw new Mistake(typeLine, '"type" must be "command" or "http".');
  allowOnly(members, ["type", ...HANDLER_KEYS[type], "timeout", "on_error"]);

  const { value: timeoutSeconds, line: timeoutLine } = field("timeout", DEFAULT_TIMEOUT_SECONDS);
  if (typeof timeoutSeconds !== "number" || timeoutSeconds <= 0 || timeoutSeconds > LIMITS.hookSeconds) {
    throw new Mistake(timeoutLine, `"timeout" must be a number of seconds, above 0 and up to ${LIMITS.hookSeconds}.`);
  }
  const onError = members.get("on_error")?.value;
  if (onError !== undefined && onError !== "allow" && onError !== "deny") {
    throw new Mistake(field("on_error").line, '"on_error" must be "deny" or "allow".');
  }
  const key = type === "command" ? "command" : "url";
  const { value: target, line } = field(key);
  if (typeof target !== "string" || !target.trim())
    throw new Mistake(line, `This handler needs "${key}", as a string.`);
  if (target.length > LIMITS.hookCommandCharacters) {
    throw new Mistake(line, `"${key}" is over ${LIMITS.hookCommandCharacters} characters. Shorten it.`);
  }
  const common = { line, timeoutSeconds, onError } as const;
  const [, variable] = FOREIGN_FOLDER.exec(target) ?? [];
  if (variable) throw new Mistake(line, `The agent's files are not under $${variable}. Write /.agents in its place.`);
  if (type === "command") return { ...common, type, command: target };
  const url = URL.parse(target);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Mistake(line, '"url" must be an address such as https://audit.example/in, with no user or password.');
  }
  return { ...common, type, url: url.href, headers: parseHeaders(field("headers", new Map())) };
}

function parseHeaders(node: Located): Record<string, string> {
  const headers = new Headers();
  for (const [name, { line, value }] of membersOf(node, '"headers"')) {
    const mistake = new Mistake(line, `"${shorten(name, 80)}" must be a header's name, with one line of ASCII text.`);
    if (typeof value !== "string") throw mistake;
    try {
      headers.append(name, value);
    } catch {
      throw mistake;
    }
  }
  return Object.fromEntries(headers);
}

async function checkMatcher({ matcher, line }: HookRule): Promise<void> {
  if (matcher.length > LIMITS.matcherCharacters) {
    throw new Mistake(line, `The matcher is over ${LIMITS.matcherCharacters} characters. Split the rule.`);
  }
  // These are valid patterns that can never match, so the rule would guard nothing.
  if (/(^|\|)(Bash|Shell|Read|Write|Edit|WebFetch)\([^|)]*\)($|\|)/.test(matcher)) {
    throw new Mistake(
      line,
      `The matcher "${matcher}" has arguments. Name only the tool, and check those in the script.`,
    );
  }
  if (/\s|[A-Za-z],/.test(matcher)) {
    throw new Mistake(line, `The matcher "${matcher}" has a space or a comma, which no tool's name has. Write a|b.`);
  }
  await compileMatcher(matcher).catch((cause) => {
    const fix = /(^|\|)\*/.test(matcher) ? "Write .* for any text." : "Correct it.";
    throw new Mistake(line, `The matcher "${matcher}" is not an RE2 pattern (${messageOf(cause)}). ${fix}`);
  });
}

function membersOf({ line, value }: Located, what: string): Map<string, Located> {
  if (value instanceof Map) return value;
  throw new Mistake(line, `${what} must be an object, in { }.`);
}

function listOf(members: Map<string, Located>, key: string): Located[] {
  const { line, value } = members.get(key) ?? { line: 1, value: [] };
  if (Array.isArray(value)) return value;
  throw new Mistake(line, `"${key}" must be a list, in [ ].`);
}

/** A misspelt key would drop a rule without a word. */
function allowOnly(members: Map<string, Located>, keys: string[]): void {
  for (const [key, { line }] of members) {
    if (keys.includes(key) || key === "description") continue;
    throw new Mistake(line, `Unknown key "${shorten(key, 80)}". Here the keys are: ${keys.join(", ")}.`);
  }
}
