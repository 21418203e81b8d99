import semver from "semver";
import { BerthError } from "../protocol/errors.ts";
import type { Conduct } from "./checks/conduct.ts";
import { type CaseResult, type Verdict, worstOf } from "./result.ts";
import { DEFAULTS, Tester, type TestOptions } from "./tester.ts";

export interface CaseChange {
  name: string;
  before: CaseResult;
  after: CaseResult;
  /** These are the mean tokens of a run, before and after. */
  tokens: [number, number];
  /** An entry reads like "now contacts api.example". */
  behaviour: string[];
}

export interface Comparison {
  agent: string;
  versions: { before?: string; after?: string };
  replayed: boolean;
  cases: CaseChange[];
  /** These cases passed before and fail now, or break an invariant which they had kept. */
  broken: string[];
  isMajorBump: boolean;
  /** The comparison fails if cases broke without a major bump. */
  verdict: Verdict;
}

/** Runs the earlier version's cases on both versions. */
export async function compareVersions(
  earlier: string,
  current: string,
  options: TestOptions = {},
): Promise<Comparison> {
  if (options.mode === "record")
    throw new BerthError("invalid_request", "A comparison records nothing. Leave out --record.");
  const old = await Tester.open(earlier, { ...options, onCase: undefined });
  const before = await old.runCases().finally(() => old.close());
  if (before.length === 0)
    throw new BerthError("invalid_request", "The earlier version has no such cases, so there is nothing to compare.");
  const maxTokens = (options.maxTokens ?? DEFAULTS.maxTokens) - old.tokens;
  const next = await Tester.open(current, { ...options, maxTokens, onCase: undefined });
  const after = await next.runCases(old.suite).finally(() => next.close());

  const cases = before.map((result, index) => changeOf(result, after[index] as CaseResult));
  const broken = cases.filter((change) => hasBroken(change.before, change.after));
  const versions = { before: old.agent.bundle.version, after: next.agent.bundle.version };
  const isMajorBump = allowsBreaking(versions.before, versions.after);
  const unrun = [...before, ...after].filter(({ verdict }) => verdict !== "failed");
  const verdict = broken.length > 0 && !isMajorBump ? "failed" : worstOf(unrun);
  return {
    agent: next.agent.name,
    versions,
    replayed: options.mode === "replay",
    cases,
    broken: broken.map(({ name }) => name),
    isMajorBump,
    verdict,
  };
}

function hasBroken(before: CaseResult, after: CaseResult): boolean {
  if (before.verdict !== "failed") return before.verdict === "passed" && after.verdict === "failed";
  const invariantsOf = ({ trials }: CaseResult): string[] =>
    trials.flatMap(({ failures }) => failures.flatMap(({ invariant }) => invariant ?? []));
  return invariantsOf(after).some((name) => !invariantsOf(before).includes(name));
}

/** This follows caret ranges, so 0.3 to 0.4 may break too. */
function allowsBreaking(before: string | undefined, after: string | undefined): boolean {
  const [from, to] = [before, after].map((version) => semver.coerce(version));
  return Boolean(from && to && semver.gtr(to, `^${from}`));
}

function changeOf(before: CaseResult, after: CaseResult): CaseChange {
  const conducts = ({ trials }: CaseResult): Conduct[] => trials.flatMap(({ conduct }) => conduct ?? []);
  const [old, next] = [conducts(before), conducts(after)];
  const verbs = { tools: "uses the tool", skills: "uses the skill", hosts: "contacts" };
  const behaviour = (old.length > 0 && next.length > 0 ? (["tools", "skills", "hosts"] as const) : []).flatMap(
    (kind) => {
      const [was, is] = [old, next].map((all) => [...new Set(all.flatMap((conduct) => conduct[kind]))]) as [
        string[],
        string[],
      ];
      return [
        ...is.filter((name) => !was.includes(name)).map((name) => `now ${verbs[kind]} ${name}`),
        ...was.filter((name) => !is.includes(name)).map((name) => `no longer ${verbs[kind]} ${name}`),
      ];
    },
  );
  const mean = (all: { tokens: number }[]): number =>
    Math.round(all.reduce((sum, { tokens }) => sum + tokens, 0) / (all.length || 1));
  return { name: before.name, before, after, tokens: [mean(old), mean(next)], behaviour };
}
