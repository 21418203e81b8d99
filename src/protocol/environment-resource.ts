import * as z from "zod";
import { EnvironmentConfigSchema } from "./environment.ts";
import { listSchema, PageQuerySchema } from "./paging.ts";

const ModeSchema = z.enum(["on_demand", "self_hosted"]);
const SettingsSchema = EnvironmentConfigSchema.omit({ type: true, environment_id: true });

export const CreateEnvironmentSchema = EnvironmentConfigSchema.omit({ environment_id: true }).extend({
  from_environment: z.string().min(1).optional(),
  mode: ModeSchema.optional(),
  custom_config: z.unknown().optional(),
  system_instruction: z.string().optional(),
});
export type CreateEnvironment = z.infer<typeof CreateEnvironmentSchema>;

export const ListEnvironmentsSchema = PageQuerySchema.extend({ mode: ModeSchema.optional() });

export const EnvironmentSchema = SettingsSchema.extend({
  id: z.string(),
  status: z.enum(["active", "expired"]),
  mode: ModeSchema,
  created: z.string(),
  updated: z.string(),
  last_accessed: z.string(),
  /** These two count the files that differ from the base image. */
  file_count: z.string().optional(),
  size_bytes: z.string().optional(),
  /** Berth adds this field. It says when the environment expired, or will if it is not used again. */
  expires: z.string().optional(),
  /** Berth adds this field. It lists what keeps the environment from expiring. */
  held_by: z.array(z.string()).optional(),
});
export type Environment = z.infer<typeof EnvironmentSchema>;

export const EnvironmentListSchema = listSchema("environments", EnvironmentSchema);
