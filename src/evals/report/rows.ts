import { subjectOf } from "../../harness/tools/built-in.ts";
import { textOf } from "../../protocol/conversation.ts";
import { opensCall } from "../../protocol/events.ts";
import { quoted } from "../checks/text.ts";
import type { CaseChange, Comparison } from "../compare.ts";
import type { Scenario } from "../format/case.ts";
import type { CaseResult, InvariantResult, Report, Trial, Verdict } from "../result.ts";

const MAX_TRACE_LINES = 30;

/** A row describes one test in words. The terminal, JUnit and Markdown each lay rows out. */
export interface Row {
  name: string;
  verdict: Verdict;
  /** A note reads like "4 of 5 runs". */
  note: string;
  details: string[];
  milliseconds?: number;
}

export interface Sheet {
  title: string;
  rows: Row[];
  conclusion: string;
}

export const WORDS: Record<Verdict, string> = {
  passed: "passed",
  failed: "failed",
  stale: "stale",
  error: "could not run",
};

export function sheetOf(report: Report): Sheet {
  const { agent, version, model, replayed, cases, generated, tokens } = report;
  const rows = [
    ...cases.map(caseRow),
    ...(generated?.invariants.map((result) => invariantRow(result, generated.seed, replayed)) ?? []),
  ];
  const counts = Object.entries(WORDS).flatMap(([verdict, word]) => {
    const count = rows.filter((row) => row.verdict === verdict).length;
    return count > 0 ? `${count} ${word}` : [];
  });
  const hasRun = rows.some(({ verdict }) => verdict === "passed" || verdict === "failed");
  const source = replayed
    ? hasRun && "The model's turns were replayed; tools and checks really ran."
    : `${model} used ${tokens.toLocaleString("en")} tokens.`;
  return {
    title: [agent, version].filter(Boolean).join(" "),
    rows,
    conclusion: `${counts.join(", ")}.${source ? ` ${source}` : ""}`,
  };
}

export function caseRow({ name, verdict, passes, interval, trials, milliseconds }: CaseResult): Row {
  const [low, high] = interval.map((bound) => Math.round(bound * 100));
  const notes = [
    trials.length > 1 && `${passes} of ${trials.length} runs passed (95% interval ${low}–${high}%)`,
    trials.some(({ judgements }) => judgements.length > 0) && "model-judged",
  ];
  const shown = verdict === "passed" ? undefined : trials.find((trial) => trial.verdict === verdict);
  return {
    name,
    verdict,
    note: notes.filter(Boolean).join(", "),
    details: shown ? trialLines(shown) : [],
    milliseconds,
  };
}

function invariantRow(result: InvariantResult, seed: number, replayed: boolean): Row {
  const { name, verdict, tried, broken, error, counterexample } = result;
  const note = `${broken > 0 ? `broken by ${broken} of ` : ""}${tried} generated inputs, seed ${seed}`;
  if (!counterexample) return { name, verdict, note, details: error ? [error] : [] };
  const { source, original, shrunk, confirmed, trial } = counterexample;
  const again = confirmed ? "It failed again when it was run once more." : "It did not fail when it was run once more.";
  const details = [
    `Found by ${source.replace(/^written/, "an input written")}: ${quoted(original.turns.join(" "))}`,
    ...(replayed ? [] : [`Shrunk to what follows. ${again}`]),
    ...scenarioLines(shrunk),
    ...trialLines({ ...trial, failures: trial.failures.filter(({ invariant }) => invariant === name) }),
    ...(error ? [error] : []),
  ];
  return { name, verdict, note, details };
}

export function comparisonSheet({ agent, versions, cases, broken, isMajorBump, replayed }: Comparison): Sheet {
  const [before, after] = [versions.before ?? "(no version)", versions.after ?? "(no version)"];
  const count = `${broken.length} of the earlier version's cases broke`;
  const advice = isMajorBump
    ? `which a bump from ${before} to ${after} allows.`
    : `and ${before} to ${after} is not a major bump. Mend them, or run: berth version major`;
  const unrun = cases.filter((change) => [change.before, change.after].some(isUnrun)).length;
  const conclusion = [
    broken.length > 0 && `${count}, ${advice}`,
    unrun > 0 && `${unrun} of ${cases.length} cases could not be compared.`,
    broken.length + unrun === 0 && "No case that passed before fails now.",
    replayed && "The model's turns were replayed.",
  ];
  return {
    title: `${agent}: ${before} → ${after}`,
    rows: cases.map(changeRow),
    conclusion: conclusion.filter(Boolean).join(" "),
  };
}

function isUnrun({ verdict }: CaseResult): boolean {
  return verdict === "error" || verdict === "stale";
}

function changeRow({ name, before, after, tokens: [was, is], behaviour }: CaseChange): Row {
  const percent = was > 0 && is > 0 ? ` (${is >= was ? "+" : ""}${Math.round((is / was - 1) * 100)}%)` : "";
  const verdicts = [before, after].map(
    ({ verdict, passes, trials }) => WORDS[verdict] + (trials.length > 1 ? ` ${passes}/${trials.length}` : ""),
  );
  const { verdict, details } = caseRow(isUnrun(before) ? before : after);
  return {
    name,
    verdict,
    note: `${verdicts.join(" → ")}, ${was} → ${is} tokens${percent}`,
    details: [...behaviour, ...details],
  };
}

function scenarioLines({ turns, files = {}, web = {} }: Scenario): string[] {
  return [
    ...turns.map((turn) => `  input: ${turn}`),
    ...Object.entries(files).map(
      ([path, content]) => `  ${path}: ${typeof content === "string" ? content : content.from}`,
    ),
    ...Object.entries(web).map(([url, { body }]) => `  ${url}: ${body}`),
  ];
}

function trialLines({ error, failures, trace }: Trial): string[] {
  if (error) return [error];
  const steps = trace.flatMap((event) => {
    if (event.type === "input" && event.content.length > 0) return `  user: ${quoted(textOf(event.content))}`;
    if (opensCall(event) || event.type === "tool_requested")
      return `  ${event.call.name}: ${quoted(subjectOf(event.call))}`;
    if (event.type === "egress" && !event.allowed) return `  blocked: ${event.host}`;
    if (event.type === "hook" && event.decision === "deny")
      return `  denied: ${quoted(event.reason ?? event.error ?? "")}`;
    return event.type === "reply" && textOf(event.parts).trim() ? `  agent: ${quoted(textOf(event.parts))}` : [];
  });
  const kept =
    steps.length > MAX_TRACE_LINES
      ? [`  (${steps.length - MAX_TRACE_LINES} earlier steps)`, ...steps.slice(-MAX_TRACE_LINES)]
      : steps;
  return [
    ...failures.map(({ invariant, message }) => (invariant ? `${invariant}: ${message}` : message)),
    "Trace:",
    ...kept,
  ];
}
