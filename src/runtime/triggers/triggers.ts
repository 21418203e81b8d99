import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../../protocol/errors.ts";
import { mapPage, type Page, type PageQuery } from "../../protocol/paging.ts";
import { redacted } from "../../protocol/redact.ts";
import type { CreateTrigger, Execution, Trigger, UpdateTrigger } from "../../protocol/trigger.ts";
import type { TriggerRecord, TriggerStore } from "../../store/trigger-store.ts";
import { checkTools } from "../runs/toolset.ts";
import { checkUri } from "../webhooks/check-uri.ts";
import { Schedule } from "./schedule.ts";
import type { Scheduler } from "./scheduler.ts";
import { begin, isoTime, updated } from "./transitions.ts";
import { configOf, holderOf, savedAgent, type TriggerParts } from "./trigger-environment.ts";

/** `runNow` polls this often for a server to start the run, so that its response can name the interaction. */
const START_POLLS = 60;
const START_POLL_MS = 50;

export class Triggers {
  private readonly store: TriggerStore;

  constructor(
    private readonly parts: TriggerParts,
    private readonly scheduler: Scheduler,
  ) {
    this.store = parts.store.triggers;
  }

  async create(project: string, body: CreateTrigger): Promise<Trigger> {
    const schedule = await Schedule.of(body);
    const environment_id = await this.check(project, body);
    const { interaction: request, ...settings } = body;
    const [id, now] = [randomUUID(), Date.now()];
    const times = {
      create_time: isoTime(now),
      update_time: isoTime(now),
      next_run_time: isoTime(schedule.after(now)),
    };
    const trigger: TriggerRecord = {
      shown: { id, ...settings, environment_id, status: "active", consecutive_failure_count: 0, ...times },
      request,
      isBorrowed: environment_id !== undefined,
    };
    await this.store.insert(project, trigger);
    if (environment_id) await this.parts.environments.hold(project, environment_id, holderOf(id));
    return viewOf(trigger);
  }

  async view(project: string, id: string): Promise<Trigger> {
    return viewOf((await this.store.find({ project, id })) ?? missing(id));
  }

  async list(project: string, query: PageQuery): Promise<Page<Trigger>> {
    return mapPage(await this.store.list(project, query), viewOf);
  }

  async update(project: string, id: string, changes: UpdateTrigger): Promise<Trigger> {
    const schedule = await Schedule.of(await this.view(project, id));
    const change = await this.store.change({ project, id }, (current) => ({
      trigger: updated(current, changes, schedule, Date.now()),
    }));
    return viewOf(change?.trigger ?? missing(id));
  }

  /** The trigger's history stays, a run in progress continues, and its environment may now expire. */
  async delete(project: string, id: string): Promise<void> {
    const { environment_id } = ((await this.store.delete({ project, id })) ?? missing(id)).shown;
    if (environment_id) await this.parts.environments.releaseHold(project, environment_id, holderOf(id));
  }

  async runNow(project: string, id: string): Promise<Execution> {
    await this.scheduler.finishIfEnded({ project, id });
    const change = await this.store.change({ project, id }, (current) => begin(current, Date.now()));
    let { shown } = change?.executions?.[0] ?? missing(id);
    for (let polls = 0; polls < START_POLLS && shown.status === "in_progress" && !shown.interaction_id; polls++) {
      await sleep(START_POLL_MS);
      shown = (await this.store.findExecution({ project, id: shown.id }))?.shown ?? shown;
    }
    return shown;
  }

  async executions(project: string, id: string, query: PageQuery): Promise<Page<Execution>> {
    const page = await this.store.executions({ project, id }, query);
    if (page.items.length === 0 && !query.page_token) await this.view(project, id);
    return mapPage(page, ({ shown }) => shown);
  }

  async upcoming(project: string, id: string, count: number): Promise<string[]> {
    const trigger = await this.view(project, id);
    return trigger.status === "active" ? (await Schedule.of(trigger)).upcoming(Date.now(), count).map(isoTime) : [];
  }

  /** Validates the interaction now, rather than at its first run. Returns the id of an existing environment. */
  private async check(project: string, { interaction, environment_id }: CreateTrigger): Promise<string | undefined> {
    const { settings, environments, interactions, models, mcp } = this.parts;
    const agent = (await savedAgent(this.parts, project, interaction.agent))?.definition;
    await checkTools(mcp, project, interaction.tools ?? agent?.tools);
    models.resolve(agent?.agent_config?.model ?? interaction.agent_config?.model);
    for (const uri of interaction.webhook_config?.uris ?? []) checkUri(settings, uri);
    if (interaction.previous_interaction_id) await interactions.find(project, interaction.previous_interaction_id);

    const config = configOf(interaction);
    const named = environment_id ?? config.environment_id ?? agent?.environment_id;
    if (!named) {
      await environments.discardBase(await environments.base(project, config));
      return undefined;
    }
    const { id } = await environments.resolve(project, { ...config, environment_id: named });
    if (!config.environment_id || (await environments.get(project, config.environment_id)).id === id) return id;
    throw new BerthError("invalid_request", '"environment_id" and "interaction.environment" differ. Keep one.');
  }
}

function viewOf({ shown, request: { input, background: _, webhook_config, ...request } }: TriggerRecord): Trigger {
  const steps = [{ type: "user_input", content: input.content }];
  return {
    ...shown,
    interaction: { ...redacted(request), webhook_config, input: steps, store: true, object: "interaction" },
  };
}

function missing(id: string): never {
  throw new BerthError("not_found", `There is no trigger "${id}". See those that exist with: berth triggers list`);
}
