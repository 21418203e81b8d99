import type { Input } from "../../protocol/input.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Interactions } from "../interactions.ts";

export interface FollowUp {
  input: Input;
  environment?: string;
  max_total_tokens?: number;
}

/** A background run with its parent's settings. A client cannot send those back, since their secrets are never shown. */
export function followUp(
  interactions: Interactions,
  parent: InteractionRecord,
  { input, environment = parent.environmentId, max_total_tokens }: FollowUp,
): Promise<InteractionRecord> {
  const { agent, tools, system_instruction, agent_instruction, agent_config, labels } = parent.request;
  const budget = max_total_tokens?.toString() ?? agent_config.max_total_tokens;
  return interactions.create(
    parent.project,
    {
      agent,
      input,
      environment,
      tools,
      system_instruction,
      labels,
      agent_config: { ...agent_config, max_total_tokens: budget },
      previous_interaction_id: parent.id,
      background: true,
    },
    parent.origin ? { folder: parent.origin, definition: { system_instruction: agent_instruction } } : undefined,
  );
}
