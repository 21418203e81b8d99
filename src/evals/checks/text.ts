import { oneLine, shorten } from "../../bundle/text.ts";
import { tryParseJson } from "../../protocol/json.ts";
import type { TextChecks } from "../format/expectations.ts";
import { compilePattern, compileSchema } from "../format/values.ts";

export function quoted(text: string): string {
  return JSON.stringify(shorten(oneLine(text), 120));
}

/** Lists what is wrong with a text, each as the rest of a sentence about it. */
export function textProblems(text: string, checks: TextChecks): string[] {
  const find = (pattern: string): string | undefined => {
    const matcher = compilePattern(pattern).matcher(text);
    return matcher.find() ? (matcher.group() ?? "") : undefined;
  };
  const { contains = [], not_contains = [], matches = [], not_matches = [], schema } = checks;
  return [
    ...contains.filter((part) => !text.includes(part)).map((part) => `does not contain ${quoted(part)}`),
    ...not_contains.filter((part) => text.includes(part)).map((part) => `contains ${quoted(part)}`),
    ...matches.filter((pattern) => find(pattern) === undefined).map((pattern) => `does not match /${pattern}/`),
    ...not_matches.filter((pattern) => find(pattern) !== undefined).map((pattern) => `matches /${pattern}/`),
    ...(schema ? schemaProblems(text, schema) : []),
  ];
}

function schemaProblems(text: string, schema: Record<string, unknown>): string[] {
  // Models put JSON in a code fence whether or not they were asked to.
  const value = tryParseJson(text.trim().replace(/^```\w*\n(.*)\n```$/s, "$1"));
  if (value === undefined) return ["is not JSON"];
  const problem = compileSchema(schema)(value);
  return problem ? [`does not fit the schema: ${problem}`] : [];
}
