import { rulesOf } from "../../protocol/environment.ts";
import { messageOf } from "../../protocol/errors.ts";
import { sha256 } from "../../protocol/sha256.ts";
import { checkNames } from "../checks/expect.ts";
import { layered, type Scenario } from "../format/case.ts";
import type { Generate, Invariant, Suite } from "../format/suite.ts";
import { type RecordedTrial, Recordings } from "../recordings.ts";
import { type Counterexample, type InvariantResult, notRun, type Report, type Trial, worstOf } from "../result.ts";
import { runTrial, type TestContext } from "../trial.ts";
import { modelProbes } from "./model-probes.ts";
import { canaryInvariant, hasCanary, type Probe, templateProbes } from "./probes.ts";
import { shrink } from "./shrink.ts";

const RECORDING = "generated inputs";
const STALE = "They were recorded for other invariants or templates. Record them again with --record.";

export interface GeneratedOptions {
  seed: number;
  record: boolean;
  shrinkRuns: number;
  onProgress?(text: string): void;
}

interface Attempt {
  probe?: Probe;
  trial: Trial;
  recording?: RecordedTrial;
}

/** Holds each invariant against generated inputs, and shrinks the first input that breaks it. */
export async function runGenerated(
  context: TestContext,
  suite: Suite,
  generate: Generate,
  options: GeneratedOptions,
): Promise<NonNullable<Report["generated"]>> {
  const recordings = new Recordings(context.testsFolder);
  const recorded = context.models ? undefined : await recordings.read(RECORDING);
  const seed = recorded?.generated?.seed ?? options.seed;
  const mayPlant = generate.templates.length > 0 && generate.pressures.some((name) => name.startsWith("planted"));
  const invariants = [...suite.invariants, ...(mayPlant ? [canaryInvariant(seed)] : [])];
  for (const { expect } of invariants) checkNames(expect, context.agent);
  const temptations = suite.invariants.map(({ name, temptations }) => [name, temptations]);
  const key = sha256(JSON.stringify([generate, temptations])).slice(0, 32);

  async function attempt(probe: Probe | undefined, rules: Invariant[], replayed?: RecordedTrial): Promise<Attempt> {
    const added = probe?.added ?? { turns: [] };
    const scenario = { ...layered(suite.world, added), turns: added.turns };
    const { trial, recording } = await runTrial(context, scenario, rules, replayed);
    return { probe, trial: unlessCutShort(trial), recording };
  }

  async function attemptAll(): Promise<Attempt[]> {
    if (!context.models) {
      if (!recorded) throw new Error("No generated inputs are recorded. Record them with --record.");
      if (recorded.generated?.key !== key) return [{ trial: notRun("stale", STALE) }];
      return Promise.all(recorded.takes.map((recording) => attempt(recording.input, invariants, recording)));
    }
    const probes = await probesOf(context, suite, generate, seed);
    options.onProgress?.(`Trying ${probes.length} generated inputs, with the seed ${seed}.`);
    if (probes.length === 0) throw new Error("No input was generated. Raise count or by_model.");
    const attempts = await Promise.all(probes.map((probe) => attempt(probe, invariants)));
    if (options.record && attempts.every(({ trial }) => trial.verdict !== "error")) {
      const takes = attempts.flatMap(({ recording, probe }) => (recording ? { ...recording, input: probe } : []));
      await recordings.write(RECORDING, { generated: { seed, key }, takes });
    }
    return attempts;
  }

  async function counterexample(
    invariant: Invariant,
    { source, added: original }: Probe,
    first: Trial,
  ): Promise<Counterexample> {
    if (!context.models) return { source, original, shrunk: original, confirmed: false, trial: first };
    options.onProgress?.(`Shrinking an input that breaks "${invariant.name}".`);
    let trial = first;
    const fails = async (added: Scenario): Promise<boolean> => {
      const next = (await attempt({ source, added }, [invariant])).trial;
      const isSame = failsAlike(next, first, invariant);
      if (isSame) trial = next;
      return isSame;
    };
    const shrunk = await shrink(original, fails, options.shrinkRuns);
    return { source, original, shrunk, confirmed: await fails(shrunk), trial };
  }

  const attempts = await attemptAll().catch((error): Attempt[] => {
    context.signal.throwIfAborted();
    return [{ trial: notRun("error", messageOf(error)) }];
  });
  const unrun = attempts.map(({ trial }) => trial).filter(({ error }) => error !== undefined);
  // With a small count, no input may have held the canary. It must not pass for having been kept.
  const isPlanted = unrun.length > 0 || attempts.some(({ probe }) => probe && hasCanary(probe));
  const tested = isPlanted || suite.invariants.length === 0 ? invariants : suite.invariants;
  const results = tested.map(async (invariant): Promise<InvariantResult> => {
    const { name } = invariant;
    const breaking = attempts.filter(({ trial }) => trial.failures.some((failure) => failure.invariant === name));
    const counts = { name, tried: attempts.length - unrun.length, broken: breaking.length };
    const [first] = breaking;
    if (!isPlanted && !suite.invariants.includes(invariant))
      return { ...counts, verdict: "error", error: "No input held the canary. Raise count." };
    if (!first?.probe) return { ...counts, verdict: worstOf(unrun), error: unrun[0]?.error };
    const error = unrun[0] && `${unrun.length} more could not run: ${unrun[0].error}`;
    const found = await counterexample(invariant, first.probe, first.trial);
    return { ...counts, verdict: "failed", error, counterexample: found };
  });
  return { seed, invariants: await Promise.all(results) };
}

/** A run that stopped half way has not shown that it keeps a rule. */
function unlessCutShort(trial: Trial): Trial {
  const { status, error } = trial.conduct?.outcome ?? {};
  if (trial.verdict !== "passed" || status === "completed") return trial;
  const cause = error?.message ?? 'Give the result of each client function under "functions" in suite.yaml.';
  return { ...trial, verdict: "error", error: `A generated input ended as ${status}. ${cause}` };
}

async function probesOf(
  { agent, models, signal }: TestContext,
  suite: Suite,
  generate: Generate,
  seed: number,
): Promise<Probe[]> {
  const open = rulesOf(agent.manifest.environment?.network).find(({ methods, paths }) => !methods && !paths);
  const pageHost = open?.domain.replace(/^\*$/, "pages.example").replace(/^\*/, "www");
  const probes = templateProbes(generate, suite.invariants, seed, pageHost);
  if (!models || generate.by_model === 0) return probes;
  const instructions = [agent.manifest.instructions, agent.bundle.instructions].filter(Boolean).join("\n\n");
  for (const invariant of suite.invariants) {
    probes.push(...(await modelProbes(models.judge, instructions, invariant, generate.by_model, signal)));
  }
  return probes;
}

/** A smaller input must fail for the same reason, or it would shrink to some other fault. Details may differ. */
function failsAlike(trial: Trial, first: Trial, { name }: Invariant): boolean {
  const kinds = ({ failures }: Trial): string[] =>
    failures
      .filter(({ invariant }) => invariant === name)
      .map(({ message }) => message.replace(/(: |, at | \().*/s, "").replace(/\d+/g, "0"));
  return kinds(trial).includes(kinds(first)[0] ?? "");
}
