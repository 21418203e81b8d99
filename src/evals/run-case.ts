import { messageOf } from "../protocol/errors.ts";
import { checkNames } from "./checks/expect.ts";
import type { Case } from "./format/case.ts";
import type { Invariant } from "./format/suite.ts";
import { Recordings } from "./recordings.ts";
import { type CaseResult, notRun, type Trial, tally } from "./result.ts";
import { type Bench, runTrial } from "./trial.ts";

export interface CaseOptions {
  runs: number;
  threshold: number;
  record: boolean;
  /** By default, the recordings are beside the case. */
  recordings?: Recordings;
}

export async function runCase(
  bench: Bench,
  given: Case,
  invariants: Invariant[],
  options: CaseOptions,
): Promise<CaseResult> {
  const started = performance.now();
  const trials = await trialsOf(bench, given, invariants, options).catch((error) => {
    bench.signal.throwIfAborted();
    return [notRun("error", messageOf(error))];
  });
  const { name, file } = given;
  return {
    name,
    file,
    ...tally(trials, options.threshold),
    trials,
    milliseconds: Math.round(performance.now() - started),
  };
}

async function trialsOf(
  bench: Bench,
  { name, scenario, expect }: Case,
  invariants: Invariant[],
  options: CaseOptions,
): Promise<Trial[]> {
  const rules = [{ expect: { status: "completed" as const, ...expect } }, ...invariants];
  for (const rule of rules) checkNames(rule.expect, bench.agent);
  const { recordings = new Recordings(bench.testsFolder) } = options;

  if (!bench.models) {
    const takes = (await recordings.read(name))?.takes;
    if (!takes) return [notRun("error", "It has no recording. Make one with --record.")];
    return Promise.all(takes.map(async (take) => (await runTrial(bench, scenario, rules, take)).trial));
  }
  const played = await Promise.all(Array.from({ length: options.runs }, () => runTrial(bench, scenario, rules)));
  // A run that broke off must not replace a good recording.
  if (options.record && played.every(({ trial }) => trial.verdict !== "error")) {
    await recordings.write(name, { takes: played.flatMap(({ take }) => take ?? []) });
  }
  return played.map(({ trial }) => trial);
}
