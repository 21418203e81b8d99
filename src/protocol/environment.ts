import { z } from "zod";

export const SourceSchema = z.strictObject({
  type: z.enum(["inline", "repository", "gcs", "skill_registry"]),
  target: z.string().min(1),
  source: z.string().optional(),
  content: z.string().optional(),
  encoding: z.literal("base64").optional(),
});
export type Source = z.infer<typeof SourceSchema>;

const HeaderMap = z.record(z.string(), z.string());

export const NetworkRuleSchema = z.strictObject({
  domain: z.string(),
  transform: z.union([HeaderMap, z.array(HeaderMap)]).optional(),
  credential: z.string().optional(),
  /** Ours: these two narrow a rule to some methods, and to paths with one of these prefixes. */
  methods: z.array(z.string()).optional(),
  paths: z.array(z.string()).optional(),
});
export type NetworkRule = z.infer<typeof NetworkRuleSchema>;

export const NetworkSchema = z.union([
  z.literal("disabled"),
  z.strictObject({ allowlist: z.union([z.literal("disabled"), z.array(NetworkRuleSchema)]).optional() }),
]);
export type Network = z.infer<typeof NetworkSchema>;

const VariableMap = z.record(
  z.string(),
  z.union([z.string(), z.strictObject({ value: z.string() }), z.strictObject({ credential: z.string() })]),
);

export const EnvironmentConfigSchema = z.strictObject({
  type: z.literal("remote").optional(),
  environment_id: z.string().optional(),
  sources: z.array(SourceSchema).optional(),
  network: NetworkSchema.optional(),
  env: z.union([VariableMap, z.array(VariableMap)]).optional(),
});
export type EnvironmentConfig = z.infer<typeof EnvironmentConfigSchema>;

/** "remote" for a new sandbox, the id of one that exists, or a configuration. */
export const EnvironmentRefSchema = z.union([z.string().min(1), EnvironmentConfigSchema]);
export type EnvironmentRef = z.infer<typeof EnvironmentRefSchema>;
