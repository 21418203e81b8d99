import type { Interaction, RunError, Status, Usage } from "./interaction.ts";

export type Typed = { type: string; [member: string]: unknown };

export type StepEvent =
  | { event_type: "step.start"; index: number; step: Typed }
  | { event_type: "step.delta"; index: number; delta: Typed }
  | { event_type: "step.stop"; index: number; usage: Usage; step_usage?: Usage; abandoned?: true };

/** This is one frame of an interaction's server-sent events. */
export type StreamEvent = { event_id: string } & (
  | StepEvent
  | { event_type: "interaction.created" | "interaction.completed"; interaction: Interaction }
  | { event_type: "interaction.status_update"; interaction_id: string; status: Status }
  | { event_type: "error"; error: RunError }
);
