import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import {
  type EnvironmentConfig,
  EnvironmentConfigSchema,
  NetworkRuleSchema,
  SourceSchema,
} from "../protocol/environment.ts";
import { isRecord } from "../protocol/json.ts";
import { type ToolDeclaration, ToolDeclarationSchema } from "../protocol/tools.ts";
import type { Finding } from "./bundle.ts";
import { error, warning } from "./findings.ts";
import { parseLooseYaml } from "./loose-yaml.ts";
import { type ManifestValues, manifestValues, snakeCase, type Variables } from "./manifest-values.ts";

/** What Berth takes from Google's agent.yaml. */
export interface Manifest {
  id?: string;
  description?: string;
  instructions?: string;
  tools?: ToolDeclaration[];
  environment?: EnvironmentConfig;
}

/** A list, which may be typed as its only item or left empty. */
function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess((value) => (value === null ? [] : [value].flat()), z.array(item));
}

function withPlainType(value: unknown): unknown {
  if (!isRecord(value) || typeof value.type !== "string") return value;
  const type = snakeCase(value.type);
  return { ...value, type: type === "github" ? "repository" : type };
}

const Tool = z.preprocess(
  (value) => withPlainType(typeof value === "string" ? { type: value } : value),
  ToolDeclarationSchema,
);
const Sources = listOf(z.preprocess(withPlainType, SourceSchema));
const Rule = z.preprocess((value) => (typeof value === "string" ? { domain: value } : value), NetworkRuleSchema);
const Network = z.union(
  [
    z.stringbool({ truthy: [], falsy: ["disabled", "none", "off", "false"] }).transform(() => "disabled" as const),
    z.strictObject({ allowlist: z.union([z.literal("disabled"), listOf(Rule)]) }),
  ],
  "write `disabled`, or an `allowlist:` of `- domain: HOST` lines",
);
const Environment = z.preprocess(
  (value) => {
    if (typeof value !== "string") return withPlainType(value ?? {});
    return snakeCase(value) === "remote" ? {} : { environment_id: value };
  },
  EnvironmentConfigSchema.extend({
    sources: Sources.optional(),
    network: Network.optional(),
    env: EnvironmentConfigSchema.shape.env.nullable(),
  }),
);
const Text = z.preprocess((value) => value ?? undefined, z.string().optional()).optional();

const ManifestSchema = z.strictObject({
  id: Text,
  base_agent: Text,
  description: Text,
  instructions: Text,
  tools: listOf(Tool).optional(),
  environment: Environment.optional(),
  base_environment: Environment.optional(),
  sources: Sources.optional(),
  examples: z.unknown().optional(),
});

export const MANIFEST_KEYS = Object.keys(ManifestSchema.shape);

/** An unknown key is an error, because a misspelt `network` would open the internet. Any error empties the manifest. */
export function parseManifest(
  file: string,
  text: string,
  variables: Variables,
): { manifest: Manifest; findings: Finding[] } {
  const textKeys = ["id", "description", "instructions"];
  const { document, problems, lineAt } = parseLooseYaml(text, { schema: "core", textKeys, recoverAll: false });
  const findings = problems.map(({ line, message }, index) =>
    (!document && index === problems.length - 1 ? error : warning)(file, line, message),
  );
  if (!document) return { manifest: {}, findings };

  let values: ManifestValues;
  try {
    values = manifestValues(document, lineAt, variables);
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause;
    return { manifest: {}, findings: [error(file, 1, `This file was not read: ${cause.message}. Simplify it.`)] };
  }
  const parsed = ManifestSchema.safeParse(values.value);
  const errors = [
    ...values.problems.map(({ line, message }) => error(file, line, message)),
    ...(parsed.error?.issues ?? [])
      .flatMap((issue) => explain(issue, []))
      .map(({ path, message }) => error(file, values.lineOf(path), message)),
  ];
  if (!parsed.success || errors.length > 0) return { manifest: {}, findings: [...findings, ...errors] };

  const { id, description, instructions, tools } = parsed.data;
  return { manifest: { id, description, instructions, tools, environment: mergeEnvironment(parsed.data) }, findings };
}

function explain(issue: z.core.$ZodIssue, above: PropertyKey[]): { path: PropertyKey[]; message: string }[] {
  const path = [...above, ...issue.path];
  const where = toDotPath(path);
  if (issue.code === "unrecognized_keys") {
    const fix = where
      ? `in ${where}. Check its spelling and indentation.`
      : `at the top, where the keys are ${MANIFEST_KEYS.join(", ")}. Check its spelling and indentation.`;
    return issue.keys.map((key) => ({ path: [...path, key], message: `Unknown key "${key}" ${fix}` }));
  }
  if (issue.code === "invalid_union") {
    // The choice that failed on something inside the value is the one that was meant.
    const meant = issue.errors.find((each) =>
      each.some(({ path, code }) => path.length || code === "unrecognized_keys"),
    );
    if (meant) return meant.flatMap((each) => explain(each, path));
  }
  return [{ path, message: `${where}: ${issue.message}.` }];
}

/** Sources add up. Otherwise `environment` wins over `base_environment`. */
function mergeEnvironment(manifest: z.infer<typeof ManifestSchema>): EnvironmentConfig | undefined {
  const { base_environment: base, environment: own } = manifest;
  const sources = [base?.sources, own?.sources, manifest.sources].flatMap((each) => each ?? []);
  const env = [base?.env, own?.env].flatMap((each) => each ?? []).flatMap((each) => Object.entries(each));
  const network = own?.network ?? base?.network;
  const id = own?.environment_id ?? base?.environment_id;
  const merged: EnvironmentConfig = {
    ...(id && { environment_id: id }),
    ...(sources.length > 0 && { sources }),
    ...(network && { network }),
    ...(env.length > 0 && { env: Object.fromEntries(env) }),
  };
  return Object.keys(merged).length > 0 ? merged : undefined;
}
