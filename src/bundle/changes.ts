import { structuredPatch } from "diff";
import type { AgentSummary, Change } from "../protocol/summary.ts";

export type { Change };

type Kind = Change["kind"];
type Skill = AgentSummary["skills"][number];

/** Anything else may be run, or read by something that runs. */
const INERT_FILE = /(\.(md|txt|rst|csv|tsv|png|jpe?g|gif|webp|ttf|otf|woff2?)|(^|\/)(licen[cs]e|notice))$/i;
const SCRIPT_NAME = /(^|\/)(scripts|bin)\/|(^|\/)(requirements|constraints)[^/]*\.txt$/i;
/** Past this many edits a patch is of no use to a reader, and costs seconds. */
export const MAX_EDITS = 5000;

/** What differs, with what a reviewer must see first. */
export function changesBetween(a: AgentSummary, b: AgentSummary): Change[] {
  const changes = [
    ...ofLines("host", a.hosts, b.hosts, ["added"]),
    ...ofLines("credential", a.credentials, b.credentials, ["added"]),
    ...ofLines("hook", a.hooks, b.hooks, ["added", "removed"]),
    ...ofFiles(a.hook_files, b.hook_files, (kind, path) => ({
      kind,
      subject: `hook script ${path}`,
      needs_review: true,
    })),
    ...ofSetup(a.setup, b.setup),
    ...ofLines("tool", a.tools, b.tools, ["added"]),
    ...ofLines("source", a.sources, b.sources, ["added"]),
    ...ofLines("need:", a.needs, b.needs, ["added"]),
    ...ofText("instructions", a.instructions, b.instructions),
    ...ofSkills(a.skills, b.skills),
  ];
  if (changes.length === 0 && a.digest !== b.digest) changes.push(minor("changed", "the order of the hooks"));
  if (a.version !== b.version) changes.push(minor("changed", `version ${versionsText(a, b)}`));
  return changes.sort((x, y) => Number(y.needs_review) - Number(x.needs_review));
}

function minor(kind: Kind, subject: string): Change {
  return { kind, subject, needs_review: false };
}

function versionsText(a: { version?: string }, b: { version?: string }): string {
  return `${a.version ?? "(none)"} → ${b.version ?? "(none)"}`;
}

function ofLines(noun: string, a: string[], b: string[], reviewed: Kind[]): Change[] {
  const only = (kind: Kind, lines: string[], others: string[]): Change[] =>
    lines
      .filter((line) => !others.includes(line))
      .map((line) => (noun === "host" && line === "*" ? "* (the whole public internet)" : line))
      .map((line) => ({ kind, subject: `${noun} ${line}`, needs_review: reviewed.includes(kind) }));
  return [...only("removed", a, b), ...only("added", b, a)];
}

function ofFiles(
  a: Record<string, string>,
  b: Record<string, string>,
  change: (kind: Kind, path: string) => Change,
): Change[] {
  const [before, after] = [new Map(Object.entries(a)), new Map(Object.entries(b))];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .map((path) => change(before.has(path) ? (after.has(path) ? "changed" : "removed") : "added", path));
}

function ofText(subject: string, a: string, b: string, kind: Kind = "changed"): Change[] {
  if (a === b) return [];
  const [before, after] = [a, b].map((text) => text && `${text}\n`) as [string, string];
  const hunks = structuredPatch("", "", before, after, "", "", { context: 2, maxEditLength: MAX_EDITS })?.hunks;
  const patch = hunks?.map(({ newStart, lines }) => [`@@ line ${newStart}`, ...lines].join("\n")).join("\n");
  return [{ ...minor(kind, subject), patch }];
}

function ofSetup(a: AgentSummary["setup"], b: AgentSummary["setup"]): Change[] {
  const kind = a ? (b ? "changed" : "removed") : "added";
  const inputsText = (setup: typeof a): string => (setup?.inputs ? ["setup_inputs:", ...setup.inputs].join("\n") : "");
  return [
    ...ofText("setup script", a?.script ?? "", b?.script ?? "", kind).map((each) => ({ ...each, needs_review: !!b })),
    ...ofText("setup inputs", inputsText(a), inputsText(b), kind),
  ];
}

function ofSkills(a: Skill[], b: Skill[]): Change[] {
  const [before, after] = [a, b].map((skills) => new Map(skills.map((skill) => [skill.name, skill])));
  return [...new Set([...a, ...b].map(({ name }) => name))].flatMap((name) => {
    const [old, next] = [before?.get(name), after?.get(name)];
    if (!next) return minor("removed", `skill ${name}`);
    const files = ofFiles(old?.files ?? {}, next.files, (kind, path) => {
      const isScript = countsAsScript(path);
      return {
        kind,
        subject: `${isScript ? "script" : "file"} ${name}/${path}`,
        needs_review: isScript && kind !== "removed",
      };
    });
    if (!old) return [...ofText(`skill ${name} ${next.version ?? ""}`.trim(), "", textOf(next), "added"), ...files];
    const isBumped = old.version !== next.version;
    const subject = isBumped ? `skill ${name} ${versionsText(old, next)}` : `skill ${name}`;
    const text = ofText(subject, textOf(old), textOf(next));
    return [...(isBumped && text.length === 0 ? [minor("changed", subject)] : text), ...files];
  });
}

export function countsAsScript(path: string): boolean {
  return SCRIPT_NAME.test(path) || !INERT_FILE.test(path);
}

function textOf({ description, body }: Skill): string {
  return `description: ${description}\n\n${body}`;
}
