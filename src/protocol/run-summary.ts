import * as z from "zod";
import { StatusSchema } from "./interaction.ts";
import { PageQuerySchema } from "./paging.ts";

export const MAX_SEARCH_LENGTH = 200;

export const RunQuerySchema = PageQuerySchema.extend({
  agent: z.string().optional(),
  status: StatusSchema.optional(),
  environment_id: z.string().optional(),
  previous_interaction_id: z.string().optional(),
  /** This is an id, or words from the start of the task. */
  search: z.string().max(MAX_SEARCH_LENGTH).optional(),
});
export type RunQuery = z.infer<typeof RunQuerySchema>;

/** Lists show a run like this. */
export const RunSummarySchema = z.object({
  id: z.string(),
  agent: z.string(),
  status: StatusSchema,
  /** This is the start of its input. */
  title: z.string(),
  model: z.string().optional(),
  /** Tokens are counted as budgets count them. */
  tokens: z.int(),
  budget: z.int(),
  environment_id: z.string(),
  previous_interaction_id: z.string().optional(),
  /** A branch goes on from this step of the previous interaction, and not from its end. */
  branched_at_step: z.int().optional(),
  created: z.string(),
  updated: z.string(),
});
export type RunSummary = z.infer<typeof RunSummarySchema>;

export const DailyUsageSchema = z.object({ day: z.string(), agent: z.string(), tokens: z.int() });
export type DailyUsage = z.infer<typeof DailyUsageSchema>;
