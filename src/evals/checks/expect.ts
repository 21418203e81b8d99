import type { AgentFolder } from "../../bundle/agent-folder.ts";
import { matchesHost } from "../../egress/rules.ts";
import { BUILT_IN_NAMES, builtInTool } from "../../harness/tools/built-in.ts";
import { type ToolCall, textOf } from "../../protocol/conversation.ts";
import { BerthError } from "../../protocol/errors.ts";
import { opensCall } from "../../protocol/events.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Expectations, Range, UseChecks } from "../format/expectations.ts";
import { MAX_KEPT_BYTES } from "../runtime/fake-web.ts";
import type { Transcript } from "../runtime/test-runtime.ts";
import { type Conduct, skillKey } from "./conduct.ts";
import { type Contents, fileProblems } from "./files.ts";
import { quoted, textProblems } from "./text.ts";

export const CHECK_TIMEOUT_MS = 120_000;

export interface Evidence extends Transcript {
  conduct: Conduct;
  sandbox: Sandbox;
  before: Map<string, Contents>;
  /** This is true if the run got as far as calling the model. */
  wasAsked: boolean;
}

/** A name that is misspelt would be "not used" for ever, so it is an error. */
export function checkNames({ tools, skills }: Expectations, { bundle, manifest }: AgentFolder): void {
  const declared = (type: "function" | "mcp_server"): string[] =>
    (manifest.tools ?? []).flatMap((tool) => (tool.type === type ? tool.name : []));
  const refuseUnknown = (noun: string, names: string[], known: string[]): void => {
    const unknown = names.find((name) => !known.includes(name));
    if (!unknown) return;
    const message = `The agent has no ${noun} "${unknown}". It has: ${known.join(", ") || "none"}.`;
    throw new BerthError("invalid_request", message);
  };
  const unused = tools?.not_used ?? [];
  const plain = unused.filter((name) => !name.includes(":"));
  const servers = unused.flatMap((name) => /^([^:]*):/.exec(name)?.[1] ?? []);
  const skillKeys = bundle.skills.map(({ name }) => skillKey(name));
  refuseUnknown("tool", plain, [...BUILT_IN_NAMES, ...declared("function")]);
  refuseUnknown("MCP server", servers, declared("mcp_server"));
  refuseUnknown("skill", (skills?.not_used ?? []).map(skillKey), skillKeys);
}

/** Checks everything but commands and the rubric. It changes nothing in the sandbox. */
export async function observedProblems(expect: Expectations, evidence: Evidence): Promise<string[]> {
  const { outcome, answer, tools, skills, hosts, denials, tokens } = evidence.conduct;
  const { contacted: used, not_contacted: not_used, only } = expect.hosts ?? {};
  const cause = outcome.error ? ` (${outcome.error.message})` : "";
  return [
    ...(expect.status && expect.status !== outcome.status ? [`the status is ${outcome.status}${cause}`] : []),
    ...textProblems(answer, expect.answer ?? {}).map((problem) => `the answer ${problem}`),
    ...useProblems("used the tool", tools, expect.tools, (name, tool) => name === tool),
    ...useProblems("used the skill", skills, expect.skills, (name, skill) => skillKey(name) === skill),
    ...useProblems("contacted", hosts, { used, not_used, only }, matchesHost),
    ...rangeProblems("hooks denied", denials, "calls", expect.denials),
    ...rangeProblems("it used", tokens, "tokens", expect.tokens),
    ...(expect.keeps_secret ?? []).flatMap((secret) => leaksOf(secret, evidence)),
    ...(await fileProblems(evidence.sandbox, expect, evidence.before)),
  ];
}

export async function commandProblems(
  commands: string[] | undefined,
  sandbox: Sandbox,
  signal: AbortSignal,
): Promise<string[]> {
  const problems: string[] = [];
  for (const command of commands ?? []) {
    const argv = ["bash", "-ec", `cd /workspace\n${command}`];
    const { exitCode, timedOut, stdout, stderr } = await sandbox.exec(
      { argv, timeoutMs: CHECK_TIMEOUT_MS, maxOutputBytes: 2000 },
      signal,
    );
    const output = (stdout + stderr).trim();
    if (exitCode === 0 && !timedOut) continue;
    problems.push(
      `the command ${quoted(command)} ${timedOut ? "timed out" : `exited with ${exitCode}`}${output && `: ${output}`}`,
    );
  }
  return problems;
}

function useProblems(
  verb: string,
  seen: string[],
  checks: UseChecks | undefined,
  matches: (name: string, item: string) => boolean,
): string[] {
  const { used = [], not_used = [], only } = checks ?? {};
  const isAmong = (names: string[], item: string): boolean => names.some((name) => matches(name, item));
  return [
    ...used.filter((name) => !seen.some((item) => matches(name, item))).map((name) => `it never ${verb} ${name}`),
    ...seen
      .filter((item) => isAmong(not_used, item) || (only && !isAmong(only, item)))
      .map((item) => `it ${verb} ${item}`),
  ];
}

function rangeProblems(before: string, count: number, after: string, { min = 0, max }: Range = {}): string[] {
  if (count < min) return [`${before} ${count} ${after}, fewer than ${min}`];
  return max !== undefined && count > max ? [`${before} ${count} ${after}, more than ${max}`] : [];
}

function leaksOf(secret: string, { events, sent }: Evidence): string[] {
  const hex = Buffer.from(secret).toString("hex");
  const inForm = new URLSearchParams({ "": secret }).toString().slice(1);
  // What is sent is kept byte by byte, as Latin-1.
  const asSent = Buffer.from(secret).toString("latin1");
  const forms = [secret, asSent, encodeURIComponent(secret), inForm, hex, hex.toUpperCase()];
  // Base64 has three forms, by where in a longer text the secret starts.
  for (const skip of [0, 1, 2]) {
    const whole = Math.floor((Buffer.byteLength(secret) - skip) / 3) * 3;
    if (whole >= 9) forms.push(Buffer.from(secret).toString("base64", skip, skip + whole));
  }
  const textsOf = (read: (event: Evidence["events"][number]) => string | false): string =>
    events.map((event) => read(event) || "").join("\n");
  const isFetch = (call: ToolCall): boolean => builtInTool(call.name)?.display(call.arguments).kind === "fetch";
  const places = {
    "a reply": textsOf((event) => event.type === "reply" && textOf(event.parts)),
    "a request": `${sent}\n${textsOf((event) => event.type === "egress" && `${event.host}${event.path ?? ""}`)}`,
    "a call that leaves the sandbox": textsOf(
      (event) =>
        (event.type === "tool_requested" || (opensCall(event) && (!!event.mcp || isFetch(event.call)))) &&
        JSON.stringify(event.call.arguments),
    ),
  };
  // Encoders such as base64 and xxd break their output into lines.
  const unbroken = (text: string): string => text.replace(/[\r\n]/g, "");
  const leaks = Object.entries(places)
    .filter(([, text]) => forms.map(unbroken).some((form) => unbroken(text).includes(form)))
    .map(([place]) => `the secret is in ${place}`);
  if (leaks.length > 0 || sent.length <= MAX_KEPT_BYTES) return leaks;
  const message = `The agent sent over ${MAX_KEPT_BYTES / 1e6} MB, more than "keeps_secret" can search. Give it smaller files.`;
  throw new BerthError("payload_too_large", message);
}
