import { isBaseAgent } from "../../protocol/agent.ts";
import type { EnvironmentConfig } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { CreateInteraction } from "../../protocol/interaction.ts";
import type { AgentRecord } from "../../store/agent-store.ts";
import type { ResourceKey, TriggerRecord } from "../../store/trigger-store.ts";
import type { Agents } from "../agents/agents.ts";
import type { RunParts } from "../runs/execute-run.ts";
import type { Interactions } from "../runs/interactions.ts";
import { markOf, renewAgent, suppliedIn } from "./renew-agent.ts";
import { withShown } from "./transitions.ts";

export interface TriggerParts extends RunParts {
  agents: Agents;
  interactions: Interactions;
}

export function holderOf(id: string): string {
  return `trigger "${id}"`;
}

export function configOf({ environment = "remote" }: CreateInteraction): EnvironmentConfig {
  if (typeof environment !== "string") return environment;
  return environment === "remote" ? {} : { environment_id: environment };
}

export async function savedAgent(parts: TriggerParts, project: string, id: string): Promise<AgentRecord | undefined> {
  return isBaseAgent(id) ? undefined : parts.agents.get(project, id);
}

export function throwDeleted(): never {
  throw new BerthError("not_found", "The trigger was deleted before the run began.");
}

/** Creates the trigger's environment on first use, holds it, updates the agent's files, and returns its id. */
export async function prepareEnvironment(
  parts: TriggerParts,
  key: ResourceKey,
  trigger: TriggerRecord,
  signal: AbortSignal,
): Promise<string> {
  const { environments, store } = parts;
  const { project } = key;
  const { request, isBorrowed, supplied: before } = trigger;
  const agent = await savedAgent(parts, project, request.agent).catch((error) => agentDeleted(error, key, request));
  const id = trigger.shown.environment_id ?? (await createEnvironment(parts, key, request, agent));
  await environments.hold(project, id, holderOf(key.id));
  if (!(await store.triggers.find(key))) {
    await environments.releaseHold(project, id, holderOf(key.id));
    throwDeleted();
  }

  const isOwnedByAgent = agent?.definition.environment_id === id;
  if (!agent || !trigger.shown.environment_id || isOwnedByAgent || markOf(agent.blueprint) === before?.mark) return id;
  const requested = configOf(request);
  const supplied = await renewAgent(parts, {
    environment: await environments.get(project, id),
    blueprint: agent.blueprint,
    config: isBorrowed ? { network: requested.network } : requested,
    before,
    signal,
  });
  await store.triggers.change(key, (current) => ({ trigger: { ...current, supplied } }));
  return id;
}

/** A trigger's agent may be deleted, because clients update an agent by deleting and creating it. */
function agentDeleted(error: unknown, { id }: ResourceKey, { agent }: CreateInteraction): never {
  if (!(error instanceof BerthError)) throw error;
  const fix = `Create or deploy it again under that id, or delete the trigger: berth triggers rm ${id}`;
  throw new BerthError("failed_precondition", `The trigger's agent "${agent}" was deleted. ${fix}`);
}

async function createEnvironment(
  parts: TriggerParts,
  key: ResourceKey,
  request: CreateInteraction,
  agent: AgentRecord | undefined,
): Promise<string> {
  const created = await parts.environments.resolve(key.project, request.environment, agent?.blueprint);
  const supplied = agent && (await suppliedIn(parts, created, agent.blueprint));
  const stored = await parts.store.triggers.change(key, (current) => ({
    trigger: current.shown.environment_id
      ? current
      : { ...withShown(current, { environment_id: created.id }), supplied },
  }));
  return stored?.trigger.shown.environment_id ?? throwDeleted();
}
