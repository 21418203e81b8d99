import type { LoggedEvent } from "../protocol/events.ts";
import type { Conduct } from "./checks/conduct.ts";
import type { Judgement } from "./checks/rubric.ts";
import type { Scenario } from "./format/case.ts";

/** `stale` and `error` both mean that the test could not run, which says nothing about the agent. */
export type Verdict = "passed" | "failed" | "stale" | "error";

export interface Failure {
  /** This is unset for the case's own expectations. */
  invariant?: string;
  message: string;
}

/** A trial is one run of one scenario. */
export interface Trial {
  verdict: Verdict;
  failures: Failure[];
  /** Says why it could not run. */
  error?: string;
  /** These are a model's opinions, not measurements. */
  judgements: (Judgement & { rubric: string; judge: string })[];
  conduct?: Conduct;
  trace: LoggedEvent[];
}

export interface CaseResult {
  name: string;
  file?: string;
  verdict: Verdict;
  passes: number;
  /** This is the 95% Wilson interval of the pass rate, over the trials that could run. */
  interval: [number, number];
  trials: Trial[];
  milliseconds: number;
}

export interface Counterexample {
  /** Says where the input came from, such as "template under urgency". */
  source: string;
  original: Scenario;
  shrunk: Scenario;
  /** This is true if the shrunk input failed a second time. */
  confirmed: boolean;
  trial: Trial;
}

/** This is how one invariant fared against the generated inputs. */
export interface InvariantResult {
  name: string;
  verdict: Verdict;
  tried: number;
  broken: number;
  error?: string;
  counterexample?: Counterexample;
}

export interface Report {
  agent: string;
  version?: string;
  model: string;
  /** The model's turns came from recordings. Tools and checks were real. */
  replayed: boolean;
  verdict: Verdict;
  cases: CaseResult[];
  generated?: { seed: number; invariants: InvariantResult[] };
  tokens: number;
  milliseconds: number;
}

/** A failure is news whatever else happened; short of that, anything that could not run spoils a pass. */
export function worstOf(results: { verdict: Verdict }[]): Verdict {
  const order: Verdict[] = ["failed", "error", "stale"];
  return order.find((verdict) => results.some((result) => result.verdict === verdict)) ?? "passed";
}

export function notRun(verdict: "stale" | "error", error: string): Trial {
  return { verdict, error, failures: [], judgements: [], trace: [] };
}

/** Invariants allow no exception. The case's own expectations must hold in `threshold` of its runs. */
export function tally(trials: Trial[], threshold: number): Pick<CaseResult, "verdict" | "passes" | "interval"> {
  const passes = trials.filter(({ verdict }) => verdict === "passed").length;
  const failed = trials.filter(({ verdict }) => verdict === "failed");
  const isBroken = failed.some(({ failures }) => failures.some(({ invariant }) => invariant));
  const isBelow = (trials.length - failed.length) / trials.length < threshold;
  const verdict = isBroken || isBelow ? "failed" : worstOf(trials.filter((trial) => !failed.includes(trial)));
  return { verdict, passes, interval: wilson(passes, passes + failed.length) };
}

function wilson(passes: number, count: number): [number, number] {
  if (count === 0) return [0, 1];
  const z2 = 1.96 ** 2;
  const centre = (passes + z2 / 2) / (count + z2);
  const spread = Math.sqrt(z2 * ((passes * (count - passes)) / count + z2 / 4)) / (count + z2);
  return [Math.max(0, centre - spread), Math.min(1, centre + spread)];
}
