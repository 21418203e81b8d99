import { mapPage, type Page } from "../../protocol/paging.ts";
import type { DailyUsage, RunQuery, RunSummary } from "../../protocol/run-summary.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Store } from "../../store/store.ts";
import { dayOf } from "../../store/usage-store.ts";

const DAY_MS = 86_400_000;
/** An unstored run is erased by whoever waits for it, unless that process dies first. */
const UNSTORED_MS = 3_600_000;

/** Lists runs, totals their usage, and deletes the old ones. */
export class RunHistory {
  constructor(
    private readonly store: Store,
    private readonly settings: Settings,
    private readonly snapshots: Snapshots,
  ) {}

  async list(project: string, query: RunQuery): Promise<Page<RunSummary>> {
    return mapPage(await this.store.interactions.list(project, query), (run) => this.summary(run));
  }

  summary(run: InteractionRecord): RunSummary {
    const { agent, agent_config } = run.request;
    return {
      id: run.id,
      agent,
      status: run.status,
      title: run.title,
      model: agent_config.model,
      tokens: run.tokens,
      budget: Number(agent_config.max_total_tokens ?? this.settings.maxTotalTokens),
      environment_id: run.environmentId,
      previous_interaction_id: run.parentId ?? undefined,
      branched_at_step: run.request.branched_at_step,
      created: new Date(run.createdAt).toISOString(),
      updated: new Date(run.updatedAt).toISOString(),
    };
  }

  usage(project: string, days: number): Promise<DailyUsage[]> {
    return this.store.usage.since(project, dayOf(Date.now() - (days - 1) * DAY_MS));
  }

  async expire(): Promise<void> {
    const { interactions } = this.store;
    const { runDays } = this.settings;
    const stored = runDays ? await interactions.endedBefore(Date.now() - runDays * DAY_MS, { hidden: false }) : [];
    const unstored = await interactions.endedBefore(Date.now() - UNSTORED_MS, { hidden: true });
    for (const id of [...stored, ...unstored]) await this.erase(id);
  }

  /** Deletes a run with its checkpoints, and the files that only those held. */
  async erase(id: string): Promise<void> {
    await this.snapshots.objects.collect(await this.store.checkpoints.delete({ source_id: id }));
    await this.store.interactions.delete(id);
  }
}
