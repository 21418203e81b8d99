import * as z from "zod";
import { CreateInteractionSchema } from "./interaction.ts";
import { PageQuerySchema } from "./paging.ts";

export const MAX_NAME_LENGTH = 256;
export const MAX_SCHEDULE_LENGTH = 1000;
export const DEFAULT_MAX_FAILURES = 5;
export const DEFAULT_TIMEOUT_SECONDS = 600;
export const MAX_TIMEOUT_SECONDS = 7 * 24 * 3600;

const ScheduledInteractionSchema = z
  .preprocess(
    (given) => (typeof given === "object" ? { ...given, background: true, stream: undefined } : given),
    CreateInteractionSchema,
  )
  .refine(({ store }) => store === undefined, {
    error: "a trigger's runs are always stored; remove it",
    path: ["store"],
  })
  .refine(({ input }) => input.results.length === 0, {
    error: "a function's result can be sent only once; give the agent a task",
    path: ["input"],
  });

const DisplayNameSchema = z.string().max(MAX_NAME_LENGTH);

export const CreateTriggerSchema = z.strictObject({
  schedule: z.string().max(MAX_SCHEDULE_LENGTH),
  time_zone: z.string().max(100),
  interaction: ScheduledInteractionSchema,
  display_name: DisplayNameSchema.optional(),
  environment_id: z.string().min(1).optional(),
  max_consecutive_failures: z.int().min(1).default(DEFAULT_MAX_FAILURES),
  execution_timeout_seconds: z.int().min(1).max(MAX_TIMEOUT_SECONDS).default(DEFAULT_TIMEOUT_SECONDS),
});
export type CreateTrigger = z.infer<typeof CreateTriggerSchema>;

const fixed = z.never({ error: "this cannot change; create another trigger with the same environment_id" }).optional();

export const UpdateTriggerSchema = z.strictObject({
  display_name: DisplayNameSchema.optional(),
  status: z.enum(["active", "paused"]).optional(),
  schedule: fixed,
  time_zone: fixed,
  interaction: fixed,
});
export type UpdateTrigger = z.infer<typeof UpdateTriggerSchema>;

export const ListTriggersSchema = PageQuerySchema.extend({
  filter: z.string().max(0, "triggers cannot be filtered; list them all").optional(),
});

export const TriggerSchema = z.object({
  id: z.string(),
  display_name: z.string().optional(),
  schedule: z.string(),
  time_zone: z.string(),
  interaction: z.looseObject({ agent: z.string() }),
  environment_id: z.string().optional(),
  max_consecutive_failures: z.int(),
  execution_timeout_seconds: z.int(),
  status: z.enum(["active", "paused", "error"]),
  consecutive_failure_count: z.int(),
  previous_interaction_id: z.string().optional(),
  create_time: z.string(),
  update_time: z.string(),
  next_run_time: z.string().optional(),
  last_run_time: z.string().optional(),
  last_pause_time: z.string().optional(),
  last_resume_time: z.string().optional(),
});
export type Trigger = z.infer<typeof TriggerSchema>;

export const ExecutionSchema = z.object({
  id: z.string(),
  trigger_id: z.string(),
  status: z.enum(["in_progress", "completed", "failed", "skipped", "timed_out"]),
  /** This is set once the run has started. */
  interaction_id: z.string().optional(),
  environment_id: z.string().optional(),
  /** This is unset for a run that was asked for by hand. */
  scheduled_time: z.string().optional(),
  start_time: z.string().optional(),
  end_time: z.string().optional(),
  error: z.string().optional(),
});
export type Execution = z.infer<typeof ExecutionSchema>;
