import * as z from "zod";
import { SecretHeadersSchema } from "./redact.ts";

export const SourceSchema = z.strictObject({
  type: z.enum(["inline", "repository", "gcs", "skill_registry"]),
  target: z.string().min(1),
  source: z.string().optional(),
  /** Berth adds this field for the branch, tag or commit of a repository. */
  ref: z.string().min(1).optional(),
  /** Berth adds these two. False leaves a repository's submodules empty, or its Git LFS files as pointers. */
  submodules: z.boolean().optional(),
  lfs: z.boolean().optional(),
  content: z.string().optional(),
  encoding: z.literal("base64").optional(),
});
export type Source = z.infer<typeof SourceSchema>;

export const NetworkRuleSchema = z.strictObject({
  domain: z.string(),
  transform: z.union([SecretHeadersSchema, z.array(SecretHeadersSchema)]).optional(),
  credential: z.string().optional(),
  /** Berth adds these two, which narrow a rule to some methods, and to paths with one of these prefixes. */
  methods: z.array(z.string()).optional(),
  paths: z.array(z.string()).optional(),
});
export type NetworkRule = z.infer<typeof NetworkRuleSchema>;

const NetworkSchema = z.union([
  z.literal("disabled"),
  z.strictObject({
    allowlist: z.union([z.literal("disabled"), z.array(NetworkRuleSchema)], 'give a list of rules, or "disabled"'),
  }),
]);
export type Network = z.infer<typeof NetworkSchema>;

/** Linux starts no program whose variable is longer than 128 KiB. */
export const MAX_VARIABLES_BYTES = 100_000;

const VariableValue = z.string().refine((value) => !value.includes("\0"), "a variable cannot hold a NUL");
const VariableMap = z.record(
  z.string().regex(/^[A-Za-z_]\w*$/),
  z.union([VariableValue, z.strictObject({ value: VariableValue }), z.strictObject({ credential: z.string() })]),
  {
    error: (issue) =>
      issue.code === "invalid_key" ? "a name has letters, digits and _, and no digit first" : undefined,
  },
);
const VariablesSchema = z
  .union([VariableMap, z.array(VariableMap)])
  .refine(
    (env) => new Blob([JSON.stringify(env)]).size <= MAX_VARIABLES_BYTES,
    "variables hold at most 100 kB in all; put large values in a source",
  );

export type Variable = { value: string } | { credential: string };

/** Returns one map, whichever of the shapes `env` came in. */
export function variablesOf(env: z.infer<typeof VariablesSchema> = {}): Record<string, Variable> {
  const entries = [env].flat().flatMap((map) => Object.entries(map));
  return Object.fromEntries(entries.map(([name, value]) => [name, typeof value === "string" ? { value } : value]));
}

export const EnvironmentConfigSchema = z.strictObject({
  type: z.literal("remote").optional(),
  environment_id: z.string().optional(),
  sources: z.array(SourceSchema).optional(),
  network: NetworkSchema.optional(),
  env: VariablesSchema.optional(),
});
export type EnvironmentConfig = z.infer<typeof EnvironmentConfigSchema>;

/** This is "remote" for a new sandbox, the id of one that exists, or a configuration. */
export const EnvironmentRefSchema = z.union([z.string().min(1), EnvironmentConfigSchema]);
export type EnvironmentRef = z.infer<typeof EnvironmentRefSchema>;

/** With no `network`, or one with no allowlist, every public host is allowed. */
export function rulesOf(network: Network | undefined): NetworkRule[] {
  const allowlist = network === "disabled" ? network : network?.allowlist;
  if (allowlist === "disabled") return [];
  return allowlist ?? [{ domain: "*" }];
}
