import { randomBytes } from "node:crypto";
import type { ModelCatalogue } from "../models/catalogue.ts";
import { type Agent, isBaseAgent } from "../protocol/agent.ts";
import { BerthError } from "../protocol/errors.ts";
import type { LoggedEvent } from "../protocol/events.ts";
import type { CreateInteraction, Interaction } from "../protocol/interaction.ts";
import type { StreamEvent } from "../protocol/stream.ts";
import type { InteractionRecord } from "../store/interaction-store.ts";
import type { Store } from "../store/store.ts";
import type { Agents } from "./agents.ts";
import type { Environments } from "./environments.ts";
import { interactionOf, streamOf } from "./interaction-views.ts";
import type { Runner } from "./runner.ts";
import { checkTools } from "./toolset.ts";

interface Parts {
  store: Store;
  agents: Agents;
  environments: Environments;
  models: ModelCatalogue;
  runner: Runner;
}

/** An agent that runs from a folder on this machine, without being saved. */
export interface LocalAgent {
  folder: string;
  definition: Pick<Agent, "system_instruction" | "tools" | "agent_config">;
}

export class Interactions {
  constructor(private readonly parts: Parts) {}

  /** Stores the interaction and starts its run. Whatever can be refused is refused here, before anything runs. */
  async create(project: string, request: CreateInteraction, local?: LocalAgent): Promise<InteractionRecord> {
    const { store, agents, environments, models, runner } = this.parts;
    const { input, ...asked } = request;
    const saved = local || isBaseAgent(request.agent) ? undefined : await agents.get(project, request.agent);
    const agent = local?.definition ?? saved?.definition;

    const tools = request.tools ?? agent?.tools;
    checkTools(tools);
    const model = models.resolve(agent?.agent_config?.model ?? request.agent_config?.model);
    const parent = request.previous_interaction_id && (await this.finished(project, request.previous_interaction_id));
    const environment = await environments.resolve(project, request.environment, saved?.blueprint);

    const now = Date.now();
    const run: InteractionRecord = {
      project,
      id: `v1_${randomBytes(18).toString("base64url")}`,
      createdAt: now,
      updatedAt: now,
      parentId: parent ? parent.id : null,
      environmentId: environment.id,
      status: "in_progress",
      origin: local?.folder ?? null,
      request: {
        ...asked,
        tools,
        agent_instruction: agent?.system_instruction,
        agent_config: { type: "antigravity", ...agent?.agent_config, ...request.agent_config, model: model.name },
      },
    };
    await store.interactions.insert(run, { type: "input", content: input });
    runner.start(run, model);
    return run;
  }

  async find(project: string, id: string): Promise<InteractionRecord> {
    const run = await this.parts.store.interactions.find(project, id);
    if (run) return run;
    throw new BerthError("not_found", `There is no interaction "${id}". Check the id; it may have been deleted.`);
  }

  latestFrom(project: string, folder: string): Promise<InteractionRecord | undefined> {
    return this.parts.store.interactions.latestFrom(project, folder);
  }

  /** The interaction so far, with its request. */
  view(run: InteractionRecord): Promise<Interaction> {
    return interactionOf(this.parts.store.events, run, { withRequest: true });
  }

  /** Waits for the run's end. */
  async result(run: InteractionRecord): Promise<Interaction> {
    for await (const _ of this.follow(run));
    return interactionOf(this.parts.store.events, run, { withRequest: false });
  }

  stream(run: InteractionRecord, signal: AbortSignal): AsyncIterable<StreamEvent> {
    return streamOf(this.parts.store.events, run, signal);
  }

  /** The run's own events from the first, as they come. */
  follow(run: InteractionRecord, signal?: AbortSignal): AsyncIterable<LoggedEvent> {
    return this.parts.store.events.follow(run.id, signal);
  }

  /** The run's own events so far. */
  async events(run: InteractionRecord, afterSeq: number): Promise<LoggedEvent[]> {
    const events: LoggedEvent[] = [];
    for await (const event of this.parts.store.events.read(run.id, afterSeq)) events.push(event);
    return events;
  }

  /** Ties a run to whoever waits for it, so that it spends nothing once they have gone. */
  cancelOnAbort(run: InteractionRecord, signal: AbortSignal, reason: string): void {
    const cancel = (): void => void this.parts.runner.cancel(run.id, reason);
    if (signal.aborted) cancel();
    else signal.addEventListener("abort", cancel, { once: true });
  }

  async delete(project: string, id: string): Promise<void> {
    await this.parts.store.interactions.delete((await this.finished(project, id)).id);
  }

  private async finished(project: string, id: string): Promise<InteractionRecord> {
    const run = await this.find(project, id);
    if (run.status !== "in_progress") return run;
    throw new BerthError("failed_precondition", `Interaction "${id}" is still running. Wait for it, or cancel it.`);
  }
}
