import { readFile, stat } from "node:fs/promises";
import { type Document, isMap, isNode, isPair, isScalar, visit } from "yaml";
import type { z } from "zod";
import { LIMITS, TOO_LARGE } from "../../bundle/limits.ts";
import { parseLooseYaml } from "../../bundle/loose-yaml.ts";
import { snakeCase } from "../../bundle/manifest-values.ts";
import { decodeText, NOT_UTF8 } from "../../bundle/text.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { describeIssues, narrowUnion } from "../../protocol/validate.ts";

/** Under these, values keep their YAML types, and keys their spelling. */
const JSON_KEYS = ["json", "schema", "functions"];
/** The keys right under these are the user's own. */
const FREE_KEYS = ["files", "web", "headers", "values", "variables"];

/** Matches the places where a value is one of our own words. A place is the keys above it, one on each line. */
const KEYWORD_PLACE = /^((invariants\n)?expect\n(status|files\n.*)|generate\npressures)$/;

/** Reads a test file as people type it. An error names the file and the line. */
export async function readYaml<Value>(path: string, shownAs: string, schema: z.ZodType<Value>): Promise<Value> {
  const refuse = (line: number, message: string): never => {
    throw new BerthError("invalid_request", `${shownAs}:${line}: ${message}`);
  };
  if ((await stat(path)).size > LIMITS.parsedFileBytes) refuse(1, TOO_LARGE);
  const text = decodeText(await readFile(path)) ?? refuse(1, NOT_UTF8);
  const options = { schema: "core" as const, textKeys: ["name", "input"], recoverAll: false };
  const { document, problems, lineAt } = parseLooseYaml(text, options);
  if (!document) return refuse(problems.at(-1)?.line ?? 1, problems.at(-1)?.message ?? "");

  tidy(document, (offset, message) => refuse(lineAt(offset), message));
  let value: unknown;
  try {
    value = document.toJS() ?? {};
  } catch (error) {
    refuse(1, `${messageOf(error)}. Write the values out.`);
  }
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  const issues = parsed.error.issues.flatMap(narrowUnion).slice(0, 1);
  const [issue] = issues;
  const where = [...(issue?.path ?? []), ...(issue?.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [])];
  const isEmpty = issue?.code === "invalid_type" && issue.input === "";
  const message = isEmpty ? `"${where.join(".")}" is empty. Fill it in, or remove it.` : describeIssues(issues);
  return refuse(lineAt(offsetOf(document, where)), message);
}

/** Scalars become text as typed, and our own keys and words snake_case. */
function tidy(document: Document, refuse: (offset: number, message: string) => never): void {
  visit(document, {
    Map(_, map, ancestors) {
      const parent = ancestors.at(-1);
      const isFree = parent && "key" in parent && isScalar(parent.key) && FREE_KEYS.includes(String(parent.key.value));
      const seen = new Set<string>();
      for (const { key } of map.items) {
        if (!isScalar(key) || key.source === "<<") continue;
        const typed = String(key.source);
        key.value = isFree ? typed : typed.replace(/(?<=[a-z])(?=[A-Z])|[- ]/g, "_").toLowerCase();
        if (seen.has(key.value as string)) refuse(key.range?.[0] ?? 0, `"${typed}" is given twice. Join the two.`);
        seen.add(key.value as string);
      }
    },
    Pair(_, { key }, ancestors) {
      const owner = ancestors.at(-2);
      const isFree = owner && "key" in owner && isScalar(owner.key) && FREE_KEYS.includes(String(owner.key.value));
      return !isFree && isScalar(key) && JSON_KEYS.includes(String(key.value)) ? visit.SKIP : undefined;
    },
    Scalar(role, scalar, ancestors) {
      if (role === "key") return;
      const text = typeof scalar.value === "string" ? scalar.value : (scalar.source ?? "");
      const keys = ancestors.filter(isPair).map(({ key }) => String(key));
      scalar.value = KEYWORD_PLACE.test(keys.join("\n")) ? snakeCase(text) : text;
    },
  });
}

function offsetOf(document: Document, path: PropertyKey[]): number {
  if (path.length === 0) return 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const key = isMap(parent)
    ? parent.items.find((pair) => isScalar(pair.key) && pair.key.value === path.at(-1))?.key
    : undefined;
  const node = key ?? document.getIn(path, true);
  return isNode(node) && node.range ? node.range[0] : offsetOf(document, path.slice(0, -1));
}
