import { isDeepStrictEqual } from "node:util";
import type { Phase } from "../../bundle/hooks/policy.ts";
import { oneLine, shorten } from "../../bundle/text.ts";
import { tryParseJson } from "../../protocol/json.ts";

export const MAX_ANSWER_BYTES = 64 * 1024;
export const MAX_REASON_LENGTH = 4000;

export type Fields = Record<string, unknown>;

/** A handler is sent this. In the post phase its answer is not read. */
export interface HookRequest {
  phase: Phase;
  payload: string;
  /** This holds the call's input under every key that the payload has for it. */
  input?: Fields;
}

export type Verdict = { decision: "allow" } | { decision: "deny"; reason: string };

// Google, Claude Code, Codex, Copilot, Cursor and Gemini CLI use these, here in lower case with no underscores.
const DECISION_KEYS = ["decision", "permissiondecision", "permission", "behavior"];
const REASON_KEYS = ["permissiondecisionreason", "reason", "agentmessage", "usermessage", "message", "stopreason"];
const REWRITE_KEYS = ["updatedinput", "modifiedargs"];
const ALLOWS = /^(allow|approve)$/;
const DENIES = /^(deny|block)$/;
const ASKS = /^(ask|defer)$/;

const LOOKS_LIKE_VERDICT = /^[ \t]*\{|decision["']?\s*:|["'](permission|behavior|continue)["']\s*:/im;
/** Matches an object as `jq` lays it out, or else one line. */
const PIECE = /\{[^\n]*\n(?:[ \t"][^\n]*\n)*\}|[^\n]+/g;

/** Reads what a handler answered. Throws if it tried to give a verdict that cannot be understood. */
export function parseVerdict(answer: string, input?: Fields): Verdict {
  const verdicts = verdictsIn(answer, input);
  const denied = verdicts.find(isDenial);
  if (denied) return denied;
  if (!verdicts.includes(undefined)) return { decision: "allow" };
  throw new Error(`its answer is not JSON with a "decision" of "allow" or "deny": ${shorten(oneLine(answer), 200)}`);
}

/** Reads the answer of a handler that failed. Many scripts print a denial and then exit with 1. */
export function denialIn(answer: string): Verdict | undefined {
  return verdictsIn(answer).find(isDenial);
}

export function denial(reason: string): Verdict {
  return { decision: "deny", reason: shorten(reason.trim() || "No reason was given.", MAX_REASON_LENGTH) };
}

function isDenial(verdict: Verdict | undefined): boolean {
  return verdict?.decision === "deny";
}

/** A script may log lines around its verdict, which may itself take several. */
function verdictsIn(answer: string, input: Fields = {}): (Verdict | undefined)[] {
  const text = answer.trim();
  const braces = text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1);
  const pieces = objectIn(braces) ? [braces, ...text.replace(braces, "").split("\n")] : piecesOf(text);
  return pieces.filter((piece) => LOOKS_LIKE_VERDICT.test(piece)).map((piece) => verdictIn(piece, input));
}

function piecesOf(text: string): string[] {
  return (text.match(PIECE) ?? []).flatMap((piece) => (objectIn(piece) ? piece : piece.split("\n")));
}

/** Of the decisions in one answer, the strictest counts. */
function verdictIn(text: string, input: Fields): Verdict | undefined {
  const object = objectIn(text);
  if (!object) return undefined;
  const top = fieldsOf(object);
  const specific = fieldsOf(top.hookspecificoutput);
  // In the answer to a PermissionRequest, `decision` is an object of its own.
  const levels = [fieldsOf(specific.decision), specific, top];
  const valuesOf = (keys: string[]): unknown[] =>
    keys.flatMap((key) => levels.map((level) => level[key])).filter((value) => value !== undefined);

  const words = valuesOf(DECISION_KEYS)
    .filter((value) => !fieldsOf(value).behavior || value !== specific.decision)
    .map((value) => (typeof value === "string" ? value.trim().toLowerCase() : ""));
  const given = valuesOf([...REASON_KEYS, "systemmessage"]).find(Boolean) ?? "";
  const reason = typeof given === "string" ? given : JSON.stringify(given);

  if (words.some((word) => DENIES.test(word)) || String(top.continue) === "false") return denial(reason);
  if (words.some((word) => ASKS.test(word)))
    return denial(`It needs a person's approval, and nobody can be asked. ${reason}`);
  // A hook that always answers with the input that it wants must let that very input through.
  const rewrite = [...valuesOf(REWRITE_KEYS), specific.toolinput].find((value) =>
    Object.entries(value ?? {}).some(([key, each]) => !isDeepStrictEqual(each, input[key])),
  );
  if (rewrite) return denial(`The hook allows the call only with this input: ${JSON.stringify(rewrite)} ${reason}`);
  return words.every((word) => ALLOWS.test(word)) ? { decision: "allow" } : undefined;
}

function fieldsOf(value: unknown): Fields {
  const entries = typeof value === "object" ? Object.entries(value ?? {}) : [];
  return Object.fromEntries(entries.map(([key, each]) => [key.toLowerCase().replaceAll("_", ""), each]));
}

function objectIn(text: string): Fields | undefined {
  return text.trimStart().startsWith("{") ? (tryParseJson(text) as Fields | undefined) : undefined;
}
