import { type Document, isMap, isScalar, isSeq, type Pair, parseDocument, YAMLMap } from "yaml";
import { BerthError } from "../protocol/errors.ts";
import { parseFrontmatter } from "./frontmatter.ts";
import { isAgentFrontmatter } from "./parse-bundle.ts";

const LINE_END = /\r\n|\r|\n/;

/**
 * Sets the text at `keys`, or removes it. `text` is the file as saved: its byte-order mark, its line ends and all
 * other fields stay as they are, even those that are not valid YAML.
 */
export function editFrontmatter(file: string, text: string, keys: string[], value: string | undefined): string {
  const mark = text.startsWith("\uFEFF") ? "\uFEFF" : "";
  const lineEnd = LINE_END.exec(text)?.[0] ?? "\n";
  const lines = text.slice(mark.length).split(/(?<=\n|\r(?!\n))/);
  const bare = lines.map((line) => line.replace(LINE_END, ""));
  const { fields, problems, closingLine } = parseFrontmatter(bare.join("\n"));
  const refuse = (cause: string): never => {
    throw new BerthError("invalid_request", `Cannot change ${keys.join(".")} in ${file}. ${cause}`);
  };
  if (!closingLine && problems[0]) refuse(`Mend line ${problems[0].line} first: ${problems[0].message}`);

  const isUsable = closingLine && (!/agents\.md$/i.test(file) || isAgentFrontmatter(fields));
  const first = isUsable ? (fields.get(keys[0] ?? "")?.line ?? closingLine) - 1 : 0;
  const end = isUsable ? entryEnd(bare, first, closingLine - 1) : 0;
  const entry = editEntry(bare.slice(first, end).join("\n"), keys, value) ?? refuse("Write it as plain YAML first.");
  const written = isUsable ? entry : ["---", ...entry, "---", ""];
  const ended = written.map((line) => line + lineEnd);
  return mark + [...lines.slice(0, first), ...ended, ...lines.slice(end)].join("");
}

/** Where the top-level field that starts at `first` ends, without the comments and empty lines after it. */
function entryEnd(lines: string[], first: number, closing: number): number {
  const margin = lines[first]?.search(/\S/) ?? 0;
  let end = Math.min(first + 1, closing);
  for (let index = end; index < closing; index++) {
    const line = lines[index] ?? "";
    if (/^\s*(#|$)/.test(line)) continue;
    if (line.search(/[^\s}\]]|$/) <= margin) break;
    end = index + 1;
  }
  return end;
}

function editEntry(written: string, keys: string[], value: string | undefined): string[] | undefined {
  const source = written
    .replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length))
    .replace(/^([\w-]+ *):(?:[^\S\n]|(?=\w))/, "$1: ");
  const document: Document = parseDocument(source, { schema: "failsafe" });
  // Loose text, such as `name: Review: code`, can only be replaced whole.
  if (document.errors.length > 0) return keys.length === 1 ? editEntry("", keys, value) : undefined;
  const old = keys.reduce<unknown>((node, key) => pairIn(node, key)?.value, document.contents);
  if (value !== undefined && isScalar(old) && old.range && old.value && /^[\w.+-]+$/.test(value)) {
    const quote = /^["']/.exec(source.slice(old.range[0]))?.[0] ?? "";
    return (source.slice(0, old.range[0]) + quote + value + quote + source.slice(old.range[1])).split("\n");
  }
  const top = isMap(document.contents) ? document.contents : new YAMLMap();
  document.contents = top;
  if (!change(top, keys, value)) return undefined;
  if (top.items.length === 0) return [];
  const margin = /^ */.exec(source)?.[0] ?? "";
  const indent = (/\n( +)\S/.exec(source)?.[1]?.length ?? 0) - margin.length;
  const text = document.toString({ lineWidth: 0, indent: indent > 0 ? indent : 2, flowCollectionPadding: false });
  return text
    .trimEnd()
    .replace(/^(?=.)/gm, margin)
    .split("\n");
}

/** False if something other than a map is in the way. A map that becomes empty is removed. */
function change(map: YAMLMap, [key = "", ...rest]: string[], value: string | undefined): boolean {
  const pair = pairIn(map, key);
  if (rest.length === 0) {
    if (value === undefined) map.delete(pair?.key);
    else map.set(pair?.key ?? key, value);
    return true;
  }
  const inner = new YAMLMap();
  const old = pair?.value;
  if (isSeq(old) && old.items.every(isMap)) inner.items = old.items.flatMap(({ items }) => items);
  else if (old && !isMap(old) && !(isScalar(old) && !old.value)) return false;
  const child = isMap(old) ? old : inner;
  if (!change(child, rest, value)) return false;
  if (child.items.length > 0) map.set(pair?.key ?? key, child);
  else map.delete(pair?.key);
  return true;
}

function pairIn(map: unknown, key: string): Pair | undefined {
  const spellings = key === "skills" ? [key, "skill"] : [key];
  return isMap(map) ? map.items.find((pair) => spellings.includes(String(pair.key).toLowerCase())) : undefined;
}
