import { messageOf } from "../protocol/errors.ts";
import { checkNames } from "./checks/expect.ts";
import type { Case } from "./format/case.ts";
import type { Invariant } from "./format/suite.ts";
import { Recordings } from "./recordings.ts";
import { type CaseResult, notRun, type Trial, tally } from "./result.ts";
import { runTrial, type TestContext } from "./trial.ts";

export interface CaseOptions {
  runs: number;
  threshold: number;
  record: boolean;
  /** By default, the recordings are beside the case. */
  recordings?: Recordings;
}

export async function runCase(
  context: TestContext,
  given: Case,
  invariants: Invariant[],
  options: CaseOptions,
): Promise<CaseResult> {
  const started = performance.now();
  const trials = await trialsOf(context, given, invariants, options).catch((error) => {
    context.signal.throwIfAborted();
    return [notRun("error", messageOf(error))];
  });
  const milliseconds = Math.round(performance.now() - started);
  return { name: given.name, file: given.file, ...tally(trials, options.threshold), trials, milliseconds };
}

async function trialsOf(
  context: TestContext,
  { name, scenario, expect }: Case,
  invariants: Invariant[],
  options: CaseOptions,
): Promise<Trial[]> {
  const rules = [{ expect: { status: "completed" as const, ...expect } }, ...invariants];
  for (const rule of rules) checkNames(rule.expect, context.agent);
  const { recordings = new Recordings(context.testsFolder) } = options;

  if (!context.models) {
    const takes = (await recordings.read(name))?.takes;
    if (!takes) return [notRun("error", "It has no recording. Make one with --record.")];
    return Promise.all(takes.map(async (recording) => (await runTrial(context, scenario, rules, recording)).trial));
  }
  const results = await Promise.all(Array.from({ length: options.runs }, () => runTrial(context, scenario, rules)));
  // A run that broke off must not replace a good recording.
  if (options.record && results.every(({ trial }) => trial.verdict !== "error")) {
    await recordings.write(name, { takes: results.flatMap(({ recording }) => recording ?? []) });
  }
  return results.map(({ trial }) => trial);
}
