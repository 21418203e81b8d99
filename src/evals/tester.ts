import { randomInt } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { AgentFolder } from "../bundle/agent-folder.ts";
import { refuseErrors } from "../bundle/findings.ts";
import { loadWithStandIns } from "../bundle/stand-in-variables.ts";
import type { Model } from "../models/model.ts";
import { checkLock } from "../packages/check-lock.ts";
import { BerthError } from "../protocol/errors.ts";
import { validate } from "../protocol/validate.ts";
import { configuredModels } from "../runtime/wiring/models.ts";
import { readSettings, type Settings, type Variables } from "../settings/settings.ts";
import { type CaseInput, CaseSchema, caseOf } from "./format/case.ts";
import { loadSuite } from "./format/load-suite.ts";
import type { Suite } from "./format/suite.ts";
import { runGenerated } from "./generate/run-generated.ts";
import { agentKey, Recordings } from "./recordings.ts";
import { type CaseResult, type Report, worstOf } from "./result.ts";
import { type CaseOptions, runCase } from "./run-case.ts";
import { TestRuntimePool } from "./runtime/test-runtime-pool.ts";
import { TokenMeter } from "./token-meter.ts";
import type { TestContext } from "./trial.ts";

export interface TestOptions {
  /** `record` also stores the model's turns; `replay` takes them from there and calls no model. */
  mode?: "live" | "record" | "replay";
  /** By default, this is the model that BERTH_MODEL or a provider's key gives. */
  model?: Model;
  /** It judges rubrics and writes inputs. By default, it is the agent's model. */
  judge?: Model;
  runs?: number;
  /** This share of a case's runs must pass. */
  threshold?: number;
  seed?: number;
  /** Only the cases with this in their name run, and no generated inputs do. */
  only?: string;
  shrinkRuns?: number;
  maxTokens?: number;
  jobs?: number;
  settings?: Settings;
  /** Providers' keys are read from these. They never reach the agent. */
  variables?: Variables;
  signal?: AbortSignal;
  onCase?(result: CaseResult): void;
  onProgress?(text: string): void;
}

export const DEFAULTS = { runs: 1, threshold: 1, shrinkRuns: 60, maxTokens: 2_000_000, jobs: 4 };

/** Tests one agent. Close it to remove its sandboxes. */
export class Tester {
  private constructor(
    readonly agent: AgentFolder,
    readonly suite: Suite,
    private readonly context: TestContext,
    private readonly meter: TokenMeter,
    private readonly options: TestOptions,
  ) {}

  static async open(folder: string, options: TestOptions = {}): Promise<Tester> {
    const { settings = readSettings({}, process.env), variables = process.env, mode = "live" } = options;
    const suite = await loadSuite(folder);
    const agent = await loadWithStandIns(folder, suite.variables);
    refuseErrors(agent.bundle.findings);
    await checkLock(agent);

    const meter = new TokenMeter(options.maxTokens ?? DEFAULTS.maxTokens);
    const model =
      mode === "replay" ? undefined : (options.model ?? (await configuredModels(settings, variables)).resolve());
    const models = model && { agent: meter.metered(model), judge: meter.metered(options.judge ?? model) };
    const key = await agentKey(agent);
    const runtimes = new TestRuntimePool(agent, settings, options.jobs ?? DEFAULTS.jobs);
    // A sandbox that cannot start is one error with its fix, and not one for each case.
    await runtimes.use(async () => {});
    const signal = AbortSignal.any(options.signal ? [options.signal] : []);
    setMaxListeners(Number.POSITIVE_INFINITY, signal);
    const context = { agent, agentKey: key, testsFolder: suite.folder, runtimes, models, signal };
    return new Tester(agent, suite, context, meter, options);
  }

  /** Runs one case that is written in code. The suite's world and invariants apply to it. */
  run(written: CaseInput): Promise<CaseResult> {
    const parsed = validate(CaseSchema, written);
    const given = caseOf(parsed, this.suite.world, parsed.input ?? parsed.turns?.join(" ") ?? "");
    return runCase(this.context, given, this.suite.invariants, this.caseOptions());
  }

  /** Runs the cases of a suite, which may be another version's. Recordings are always this agent's own. */
  runCases({ cases, invariants, folder }: Suite = this.suite): Promise<CaseResult[]> {
    const { only = "", onCase } = this.options;
    const options = { ...this.caseOptions(), recordings: new Recordings(this.suite.folder) };
    const results = cases
      .filter(({ name }) => name.includes(only))
      .map(async (given) => {
        const result = await runCase({ ...this.context, testsFolder: folder }, given, invariants, options);
        onCase?.(result);
        return result;
      });
    return Promise.all(results);
  }

  /** Runs everything in the agent's tests/ folder. */
  async runSuite(): Promise<Report> {
    const started = performance.now();
    const { suite, context } = this;
    const { only, mode, onProgress, seed = randomInt(1_000_000), shrinkRuns = DEFAULTS.shrinkRuns } = this.options;
    const generate = only === undefined ? suite.generate : undefined;
    const cases = await this.runCases();
    const generated =
      generate &&
      (await runGenerated(context, suite, generate, { seed, shrinkRuns, onProgress, record: mode === "record" }));
    const results = [...cases, ...(generated?.invariants ?? [])];
    if (results.length === 0) {
      const fix = `Add one, such as ${suite.folder}/smoke.yaml with the line "input: Say hello."`;
      const message = only ? `No case has "${only}" in its name.` : `There are no tests. ${fix}`;
      throw new BerthError("invalid_request", message);
    }
    return {
      agent: this.agent.name,
      version: this.agent.bundle.version,
      model: context.models?.agent.name ?? "recordings",
      replayed: !context.models,
      verdict: worstOf(results),
      cases,
      generated,
      tokens: this.meter.spent,
      milliseconds: Math.round(performance.now() - started),
    };
  }

  get tokens(): number {
    return this.meter.spent;
  }

  close(): Promise<void> {
    return this.context.runtimes.close();
  }

  private caseOptions(): CaseOptions {
    const { runs = DEFAULTS.runs, threshold = DEFAULTS.threshold, mode } = this.options;
    return { runs, threshold, record: mode === "record" };
  }
}

/** Runs the tests in an agent's folder, as `berth test` does. */
export async function testAgent(folder: string, options: TestOptions = {}): Promise<Report> {
  const tester = await Tester.open(folder, options);
  return tester.runSuite().finally(() => tester.close());
}
