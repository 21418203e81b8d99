import type { Input } from "../../protocol/input.ts";
import type { CreateInteraction } from "../../protocol/interaction.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Interactions } from "./interactions.ts";
import type { BranchPoint } from "./prepare-run.ts";

export interface FollowUp {
  input: Input;
  environment?: string;
  max_total_tokens?: number;
}

/** A run that carries on its parent's task keeps these settings, unless its client gives others. */
export function inheritedFrom({
  request,
  environmentId,
}: InteractionRecord): Partial<Omit<CreateInteraction, "input">> {
  const { tools, system_instruction, agent_config } = request;
  return { tools, system_instruction, agent_config, environment: environmentId };
}

/** Starts a background run with its parent's settings. A client cannot send those back, since it never sees secrets. */
export function followUp(
  interactions: Interactions,
  parent: InteractionRecord,
  { max_total_tokens, ...given }: FollowUp,
  branch?: BranchPoint,
): Promise<InteractionRecord> {
  const { agent, labels, agent_instruction, agent_config } = parent.request;
  const asked = { ...inheritedFrom(parent), ...given, agent, labels };
  if (max_total_tokens) asked.agent_config = { ...agent_config, max_total_tokens: String(max_total_tokens) };
  const local = parent.origin
    ? { folder: parent.origin, definition: { system_instruction: agent_instruction } }
    : undefined;
  return interactions.create(
    parent.project,
    { ...asked, previous_interaction_id: parent.id, background: true },
    { local, branch },
  );
}
