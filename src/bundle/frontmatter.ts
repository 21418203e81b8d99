import { isMap, isNode, isScalar, visit } from "yaml";
import { messageOf } from "../protocol/errors.ts";
import { LIMITS } from "./limits.ts";
import { type Problem, parseLooseYaml } from "./loose-yaml.ts";

export interface Field {
  /** Text, or lists and maps of text. */
  value: unknown;
  line: number;
  /** A key that appears twice in one of its maps. */
  repeated?: string;
}

export interface Frontmatter {
  /** By lower-case key. */
  fields: Map<string, Field>;
  body: string;
  problems: Problem[];
  /** The line of the second `---`, if frontmatter was read. */
  closingLine?: number;
}

const TEXT_KEYS = ["name", "description", "version"];
const OPENING = /^-{3,}\s*$/;
const CLOSING = /^(-{3,}|\.\.\.)\s*$/;
const STARTS_A_MAP = /^\s*(\{|["']?\w[\w.-]*["']?[ \t]*:)/;

/** Splits Markdown with `\n` line ends. It never throws, and whatever cannot be read as fields stays in the body. */
export function parseFrontmatter(text: string): Frontmatter {
  const allBody = (...problems: Problem[]): Frontmatter => ({ fields: new Map(), body: text.trim(), problems });
  const lines = text.split("\n");
  const start = lines.findIndex((line) => line.trim() !== "");
  if (!OPENING.test(lines[start]?.trimStart() ?? "")) return allBody();

  const end = lines.findIndex((line, index) => index > start && CLOSING.test(line));
  const block = lines.slice(start + 1, end === -1 ? undefined : end);
  const first = block.find((line) => !/^\s*(#|$)/.test(line));
  // Markdown may open with a horizontal rule.
  if (first === undefined ? block.some((line) => line.trim()) : !STARTS_A_MAP.test(first)) return allBody();
  if (end === -1)
    return allBody({ line: start + 1, message: "The frontmatter never ends. Add a `---` line after it." });

  const yaml = block.join("\n");
  if (yaml.length > LIMITS.frontmatterCharacters) {
    const message = `The frontmatter is over the limit of ${LIMITS.frontmatterCharacters} characters, and was not read. Shorten it.`;
    return allBody({ line: start + 1, message });
  }
  const { fields, problems } = readFields(yaml, start + 1);
  if (!fields) return allBody(...problems);
  const body = lines.slice(end + 1).join("\n");
  return { fields, body: body.trim(), problems, closingLine: end + 1 };
}

function readFields(yaml: string, linesAbove: number): { fields?: Map<string, Field>; problems: Problem[] } {
  const parsed = parseLooseYaml(yaml, { schema: "failsafe", textKeys: TEXT_KEYS, recoverAll: true });
  const problems = parsed.problems.map(({ line, message }) => ({ line: line + linesAbove, message }));
  const { document } = parsed;
  if (!document) return { problems };

  const fields = new Map<string, Field>();
  for (const { key, value } of isMap(document.contents) ? document.contents.items : []) {
    if (!isScalar(key)) continue;
    const name = String(key.source).toLowerCase();
    const line = parsed.lineAt(key.range?.[0] ?? 0) + linesAbove;
    if (fields.has(name)) {
      problems.push({ line, message: `"${name}" is given twice, and the first counts. Remove one.` });
      continue;
    }
    try {
      const repeated = repeatedKey(value);
      fields.set(name, { value: isNode(value) ? value.toJS(document) : "", line, ...(repeated && { repeated }) });
    } catch (cause) {
      problems.push({ line, message: `"${name}" was not read: ${messageOf(cause)}. Write it without YAML aliases.` });
    }
  }
  return { fields, problems };
}

function repeatedKey(node: unknown): string | undefined {
  let repeated: string | undefined;
  if (!isMap(node)) return undefined;
  visit(node, {
    Map(_, { items }) {
      const seen = new Set<string>();
      for (const { key } of items)
        if (isScalar(key) && seen.size === seen.add(String(key)).size) repeated = String(key);
    },
  });
  return repeated;
}

/** A field's text, unless it is missing, blank or not text. */
export function textOf(fields: Map<string, Field>, key: string): string | undefined {
  const value = fields.get(key)?.value;
  return (typeof value === "string" && value.trim()) || undefined;
}
