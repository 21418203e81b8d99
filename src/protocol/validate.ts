import type { z } from "zod";
import { BerthError } from "./errors.ts";

type Issue = z.core.$ZodIssue;

/** Parses a client's value, or throws a 400 that names the field at fault. */
export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  throw new BerthError("invalid_request", describeIssues(result.error.issues));
}

export function describeIssues(issues: readonly Issue[]): string {
  return issues
    .flatMap(narrowUnion)
    .slice(0, 3)
    .map((issue) => describe(issue))
    .join(" ");
}

/** zod reports every branch of a failed union. The branch that got furthest is the one that the client meant. */
export function narrowUnion(issue: Issue): Issue[] {
  if (issue.code !== "invalid_union" || issue.errors.length === 0) return [issue];
  const branches = issue.errors.map((branch) => branch.flatMap(narrowUnion));
  const best = branches.reduce((a, b) => (progress(b) > progress(a) ? b : a));
  return best.map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] }));
}

function progress(branch: Issue[]): number {
  const depths = branch.map((issue) => issue.path.length + (issue.code.startsWith("invalid_") ? 0 : 1));
  // The number of issues only breaks ties.
  return depths.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY) - branch.length / (branch.length + 1);
}

function describe(issue: Issue): string {
  if (issue.code === "unrecognized_keys") {
    const key = issue.keys[0] ?? "";
    const snakeCase = key.replace(/(?<=[a-z])[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    const fix = snakeCase === key ? "Remove it." : `Did you mean "${snakeCase}"?`;
    return `Unknown field "${pathText([...issue.path, key])}". ${fix}`;
  }
  if (issue.path.length === 0) return `${issue.message}.`;
  const missing = issue.code === "invalid_type" && "input" in issue && issue.input === undefined;
  return missing ? `"${pathText(issue.path)}" is required.` : `"${pathText(issue.path)}": ${issue.message}.`;
}

function pathText(path: readonly PropertyKey[]): string {
  return path
    .map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`))
    .join("")
    .replace(/^\./, "");
}
