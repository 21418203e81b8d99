import {
  CST,
  type Document,
  isAlias,
  isMap,
  isScalar,
  Lexer,
  LineCounter,
  type Node,
  Parser,
  parseDocument,
  visit,
} from "yaml";
import { LIMITS } from "./limits.ts";
import { oneLine } from "./text.ts";

export interface Problem {
  line: number;
  message: string;
}

export interface LooseYaml {
  /** Missing when the YAML is beyond repair; the last problem then says why. */
  document?: Document;
  problems: Problem[];
  lineAt(offset: number): number;
}

export interface LooseYamlOptions {
  /** `failsafe` reads every scalar as text, so that `1.0` stays "1.0". */
  schema: "core" | "failsafe";
  /** Top-level keys that hold prose, whatever it looks like to YAML. */
  textKeys: string[];
  /** Whether the broken value of any other key is taken as text too. */
  recoverAll: boolean;
}

interface Entry {
  key?: string;
  line: number;
  lines: string[];
}

/** Parses a map as people type it: a top-level value that YAML would refuse or misread is taken as text. */
export function parseLooseYaml(source: string, options: LooseYamlOptions): LooseYaml {
  const problems: Problem[] = [];
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => Math.max(1, lineCounter.linePos(offset).line);
  const refuse = (line: number, message: string): LooseYaml => ({ problems: [...problems, { line, message }], lineAt });
  const limit = passedLimit(source);
  if (limit) return refuse(1, limit);

  const repaired = splitEntries(source, options.textKeys)
    .map((entry) => repair(entry, source, options, problems))
    .join("\n");
  // The library's check for repeated keys takes quadratic time, so callers make their own.
  const document = parseDocument(repaired, { ...QUIET, schema: options.schema, merge: true, lineCounter });
  const [failure] = document.errors;
  if (failure?.code === "MULTIPLE_DOCS") return refuse(lineAt(failure.pos[0]), "Remove this `---` line.");
  if (failure && source.trimStart().startsWith("```")) return refuse(1, "Remove the Markdown code fence.");
  if (failure) return refuse(lineAt(failure.pos[0]), `This is not valid YAML: ${failure.message}.`);
  if (document.contents !== null && !isMap(document.contents)) return refuse(1, "Expected lines of `key: value`.");
  return { document, problems, lineAt };
}

// At the level "silent", a second document would be dropped without an error.
const QUIET = { uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;

const MAX_STRAY_TOKENS = 5_000;

/**
 * Checked before a document is built, which recurses, makes a pass for each alias and an Error for each stray token, and
 * takes hundreds of bytes for every token.
 */
function passedLimit(source: string): string | undefined {
  const parser = new Parser();
  let aliases = 0;
  let tokens = 0;
  let strayTokens = 0;
  let previous = "";
  for (const token of new Lexer().lex(source)) {
    for (const { type } of parser.next(token)) if (type === "error") strayTokens++;
    if (strayTokens > MAX_STRAY_TOKENS) return "This is not valid YAML. Write lines of `key: value`.";
    if ((token.charAt(0) > " " || token === "\n") && ++tokens > LIMITS.yamlTokens) {
      return `The YAML has more than ${LIMITS.yamlTokens} keys, values, signs and lines. Move data into other files.`;
    }
    if (previous !== CST.SCALAR && token.startsWith("*") && ++aliases > LIMITS.yamlAliases) {
      return `The YAML has more than ${LIMITS.yamlAliases} aliases. Write the values out.`;
    }
    if (parser.stack.length > LIMITS.yamlDepth && parser.stack.filter(CST.isCollection).length > LIMITS.yamlDepth) {
      return `The YAML nests more than ${LIMITS.yamlDepth} levels. Flatten it.`;
    }
    previous = token;
  }
  return undefined;
}

function splitEntries(source: string, textKeys: string[]): Entry[] {
  const entries: Entry[] = [];
  for (const [index, text] of source.split("\n").entries()) {
    const [, name, next] = /^(\w[\w.-]*)[ \t]*:(.?)/.exec(text) ?? [];
    const key = name !== undefined && (!next?.trim() || textKeys.includes(name.toLowerCase())) ? name : undefined;
    const last = entries.at(-1);
    if (last && key === undefined && !text.startsWith("---")) last.lines.push(text);
    else entries.push({ key, line: index + 1, lines: [text] });
  }
  return entries;
}

const NO_BREAK_SPACE = "\u00a0";
/** What comes before a line's value: its indentation, dashes and key. */
const LAYOUT = /^[ \u00a0-]*([\w.-]{1,100}:[ \u00a0]+)?/gm;

/** The entry as valid YAML, on as many lines as before so that later lines keep their numbers. */
function repair({ key, line, lines }: Entry, source: string, options: LooseYamlOptions, problems: Problem[]): string {
  const text = lines.join("\n");
  if (key === undefined) return text;
  const isText = options.textKeys.includes(key.toLowerCase());
  if (readsAsWritten(text, isText, source)) return text;

  const spaced = text
    .replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length))
    .replace(/:[^\S\n]/, ": ")
    .replace(LAYOUT, (layout) => layout.replaceAll(NO_BREAK_SPACE, " "));
  if (readsAsWritten(spaced, isText, source)) {
    problems.push({ line, message: `"${key}" is laid out with tabs or special spaces. Use plain spaces.` });
    return spaced;
  }
  if (!isText && !options.recoverAll) return text;
  // A paragraph at the margin is a body whose frontmatter was never closed, and must not be swallowed.
  if (/\n(#.*)?\n[^\s#]/.test(text)) return text;

  const written = lines.filter((each) => !each.startsWith("#")).join("\n");
  const value = oneLine(written.slice(written.indexOf(":") + 1)).replace(/^[>|][+-]? |^(["'])(.*)\1$/, "$2");
  problems.push({ line, message: `The value of "${key}" is not plain YAML text, and was read as typed. Quote it.` });
  return `${key}: ${JSON.stringify(value)}${"\n".repeat(lines.length - 1)}`;
}

function readsAsWritten(entry: string, isText: boolean, source: string): boolean {
  const { errors, warnings, contents } = parseDocument(`${entry}\n`, QUIET);
  if (errors.length > 0 || !isMap(contents)) return false;
  if (!isText) return !takesLayoutForText(entry, contents);
  const value = contents.items[0]?.value;
  if (isAlias(value)) return source.includes(`&${value.source}`);
  // YAML takes the rest of `Posts to #general` for a comment.
  const losesHash = isScalar(value) && value.type === "PLAIN" && /^[ \t]*#[^\s#]/.test(entry.slice(value.range[1]));
  return isScalar(value) && warnings.length === 0 && !losesHash;
}

/** YAML that is copied from a web page is laid out with no-break spaces, which become part of a key or a value. */
function takesLayoutForText(entry: string, contents: Node): boolean {
  if (!entry.includes(NO_BREAK_SPACE)) return false;
  const plainStarts = new Set<number | undefined>();
  visit(contents, { Scalar: (_, { type, range }) => void (type === "PLAIN" && plainStarts.add(range?.[0])) });
  return [...entry.matchAll(LAYOUT)].some(
    ({ 0: layout, index }) => layout.includes(NO_BREAK_SPACE) && plainStarts.has(index + layout.search(/(?!- )[^ ]/)),
  );
}
