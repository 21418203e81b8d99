import { findingText } from "../../bundle/findings.ts";
import { offeredSkills } from "../../bundle/offered-skills.ts";
import { withSetup } from "../../bundle/setup.ts";
import { summarise } from "../../bundle/summary.ts";
import { Budget, type DailyCap } from "../../harness/budget.ts";
import { DEFAULT_THRESHOLD } from "../../harness/compaction/compactor.ts";
import { aside, History } from "../../harness/history.ts";
import { runLoop, type StepWatcher } from "../../harness/loop.ts";
import { systemPrompt } from "../../harness/prompt.ts";
import type { Search } from "../../harness/web/search.ts";
import type { ModelCatalogue } from "../../models/catalogue.ts";
import { rulesOf } from "../../protocol/environment.ts";
import type { Emit, Notice, Outcome } from "../../protocol/events.ts";
import type { Settings } from "../../settings/settings.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Store } from "../../store/store.ts";
import type { Bundles } from "../agents/bundles.ts";
import type { McpServers } from "../agents/mcp-servers.ts";
import type { CheckpointWriter } from "../checkpoints/checkpoint-writer.ts";
import { openingNotices } from "../checkpoints/opening-notices.ts";
import { Recorder } from "../checkpoints/recorder.ts";
import type { Environments } from "../environments/environments.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import { markBaseline } from "../repositories/first-baseline.ts";
import { type Guidance, ownInstructions, readGuidance, uniqueSkills } from "../repositories/guidance.ts";
import { inRepository } from "../repositories/repository-tools.ts";
import { runSetup } from "../setup/run-setup.ts";
import type { LayerCache } from "../sources/layer-cache.ts";
import { checkNeeds } from "./check-needs.ts";
import { egressEvents } from "./egress-events.ts";
import { guardOf } from "./run-guard.ts";
import { functionsOf, toolset } from "./toolset.ts";

export interface RunParts {
  settings: Settings;
  store: Store;
  environments: Environments;
  checkpointWriter: CheckpointWriter;
  bundles: Bundles;
  layerCache: LayerCache;
  models: ModelCatalogue;
  mcp: McpServers;
  search: Search | undefined;
}

/** Does a stored run's work in its environment, from wherever its log ends. */
export async function executeRun(
  parts: RunParts,
  run: InteractionRecord,
  emit: Emit,
  signal: AbortSignal,
  queue: { onWait(): void; admit(): Promise<void> },
): Promise<Outcome> {
  const { environment: asked } = run.request;
  const environment = await parts.environments.open(
    { project: run.project, id: run.environmentId },
    {
      network: typeof asked === "object" ? asked.network : undefined,
      signal,
      onDecision: egressEvents(emit),
      ...queue,
    },
  );
  await runSetup(parts, run, environment, emit, signal);
  // The first checkpoint marks the run as started, so it waits for these.
  const notices = environment.lease.takeNotices().then((own) => openingNotices(parts.store.checkpoints, run, own));
  const { snapshots } = parts.environments.disks;
  const ready = notices.then(() => markBaseline(snapshots, environment));
  const recorder = new Recorder(parts.checkpointWriter, run, environment, parts.store.events, ready);
  try {
    // These are given only once, so they are stored before anything can fail.
    for (const message of await notices) {
      await emit({ type: "notice", code: "sandbox", message });
      await emit(aside(message));
    }
    const { repository } = environment.record.config;
    if (repository) await ready;
    const guidance = repository
      ? await readGuidance(snapshots, environment.lease.copy.disk.state.head, repository)
      : undefined;
    const outcome = await converse(parts, run, environment, guidance, recorder, emit, signal);
    // Sources that could not be written fail the run even if no tool looked for them.
    await environment.sandbox;
    return outcome;
  } finally {
    // What a stopped run left in the background must stop with it.
    await recorder.finish({ endsProcesses: signal.aborted });
  }
}

async function converse(
  { settings, store, bundles, models, mcp, search }: RunParts,
  run: InteractionRecord,
  { record, sandbox, fetch }: OpenEnvironment,
  guidance: Guidance | undefined,
  steps: StepWatcher,
  emit: Emit,
  signal: AbortSignal,
): Promise<Outcome> {
  const { project, request } = run;
  const model = models.resolve(request.agent_config.model);
  const bundle = withSetup(await bundles.load(project, record.bundleDigest), request.setup);
  const ran = { instructions: request.agent_instruction, tools: request.tools, environment: record.config };
  const { digest, version } = summarise(bundle, bundle.hashes, ran);
  await emit({ type: "agent", digest, version });
  const grants = { environment: record.config, tools: request.tools, ceiling: settings.egressCeiling };
  await checkNeeds(bundle, grants, sandbox, signal);
  const hosts = rulesOf(record.config.network).map(({ domain }) => domain);
  const history = new History(await store.events.conversation(run.id));
  const offered = {
    ...bundle,
    skills: offeredSkills(uniqueSkills([...bundle.skills, ...(guidance?.skills ?? [])]), history),
  };
  const own = toolset({ bundle: offered, search, fetch: hosts.length > 0 ? fetch : undefined }, request.tools);
  const remote = await mcp.connect(project, request.tools ?? [], signal);
  try {
    const notices: Notice[] = [
      ...bundle.findings.map((finding) => ({ code: "agent_files", message: findingText(finding) })),
      ...(guidance?.findings ?? []).map((finding) => ({ code: "repository_files", message: findingText(finding) })),
      ...own.notices,
      ...remote.notices,
    ];
    for (const notice of notices) await emit({ type: "notice", ...notice });

    const { maxDailyTokens, maxTotalTokens, compactAt, hookErrors: onError } = settings;
    const dailyCap = maxDailyTokens ? dailyCapOf(store.usage, run, maxDailyTokens) : undefined;
    return await runLoop({
      model,
      system: systemPrompt({
        stored: request.agent_instruction,
        bundle: offered,
        call: request.system_instruction,
        hosts,
        repository: guidance && { path: guidance.path, instructions: ownInstructions(guidance, bundle) },
      }),
      tools: [...(guidance ? inRepository(own.tools, guidance) : own.tools), ...remote.tools],
      functions: functionsOf(request.tools),
      guard: await guardOf(bundles, record, bundle, { fetch, onError }),
      history,
      budget: new Budget(Number(request.agent_config.max_total_tokens ?? maxTotalTokens), run.tokens, dailyCap),
      compactAt: compactAt ?? DEFAULT_THRESHOLD,
      sandbox,
      steps,
      emit,
      signal,
    });
  } finally {
    await remote.close();
  }
}

function dailyCapOf(usage: Store["usage"], run: InteractionRecord, cap: number): DailyCap {
  return {
    // In this order, a call that is settled between the two queries is counted twice and never missed.
    remainder: async () => cap - (await usage.underWay(run)) - (await usage.today(run.project)),
    oneAtATime: (work) => usage.oneAtATime(work),
  };
}
