import type { RunEvent } from "../../protocol/events.ts";
import type { Interaction } from "../../protocol/interaction.ts";
import { redacted } from "../../protocol/redact.ts";
import type { Step } from "../../protocol/steps.ts";
import type { StreamEvent } from "../../protocol/stream.ts";
import type { EventLog } from "../../store/event-log.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import { StepAssembler } from "./assemble-steps.ts";
import { StepEvents, wireUsage } from "./step-events.ts";

/** Google's times have whole seconds. */
function wireTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, "Z");
}

/** Returns the interaction as it began, before any step. */
export function openingOf(run: InteractionRecord): Interaction {
  const { agent, agent_config, service_tier = "standard" } = run.request;
  return {
    id: run.id,
    object: "interaction",
    status: "in_progress",
    agent,
    agent_config,
    environment_id: run.environmentId,
    previous_interaction_id: run.parentId ?? undefined,
    created: wireTime(run.createdAt),
    updated: wireTime(run.createdAt),
    service_tier,
    webhook_config: run.request.webhook_config,
  };
}

/** Returns the interaction as far as it has come. A get also shows what was asked; a create shows only the output. */
export async function interactionOf(
  log: EventLog,
  run: InteractionRecord,
  options: { withRequest: boolean },
): Promise<Interaction> {
  const interaction = openingOf(run);
  const stepEvents = new StepEvents(run.request.base_agent);
  const output = new StepAssembler();
  const input: Step[] = [];
  let updatedAt = run.createdAt;

  for await (const event of log.read(run.id)) {
    for (const stepEvent of stepEvents.from(event)) output.add(stepEvent);
    updatedAt = event.at;
    if (event.type === "input") input.push(...inputSteps(event));
    if (event.type === "agent") interaction.agent_digest = event.digest;
    if (event.type === "finished") {
      interaction.status = event.status;
      interaction.errors = event.error && [event.error];
    }
  }

  const result = { ...interaction, updated: wireTime(updatedAt), usage: wireUsage(stepEvents.usage) };
  if (!options.withRequest) return { ...result, steps: output.steps };
  const { environment, system_instruction, tools, labels } = redacted(run.request);
  return { ...result, environment, system_instruction, tools, labels, steps: [...input, ...output.steps] };
}

function inputSteps({ content, results = [] }: RunEvent<"input">): Step[] {
  const steps: Step[] = results.map(({ content, ...result }) => ({
    type: "function_result",
    ...result,
    result: content,
  }));
  return content.length > 0 ? [...steps, { type: "user_input", content }] : steps;
}

/** Yields the stream from its first frame. A frame's id is its position, which is the same in every replay. */
export async function* streamOf(
  log: EventLog,
  run: InteractionRecord,
  signal: AbortSignal,
): AsyncGenerator<StreamEvent> {
  let position = 0;
  const next = (): { event_id: string } => ({ event_id: String(++position) });
  const stepEvents = new StepEvents(run.request.base_agent);

  yield { event_type: "interaction.created", interaction: openingOf(run), ...next() };
  yield { event_type: "interaction.status_update", interaction_id: run.id, status: "in_progress", ...next() };
  for await (const event of log.follow(run.id, signal)) {
    for (const stepEvent of stepEvents.from(event)) yield { ...stepEvent, ...next() };
    if (event.type !== "finished") continue;
    if (event.status === "failed" && event.error) yield { event_type: "error", error: event.error, ...next() };
    const interaction = await interactionOf(log, run, { withRequest: false });
    yield { event_type: "interaction.completed", interaction, ...next() };
  }
}
