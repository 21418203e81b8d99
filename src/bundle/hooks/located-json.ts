import { shorten } from "../text.ts";

/** The line of an object's member is that of its key. */
export interface Located {
  line: number;
  value: string | number | boolean | null | Located[] | Map<string, Located>;
}

export class Mistake extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

export const MAX_DEPTH = 16;

/** Reads JSON that may have comments and trailing commas. A key that is given twice is a mistake. */
export async function parseLocatedJson(source: string): Promise<Located> {
  const { visit, printParseErrorCode } = await import("jsonc-parser");
  const top: Located[] = [];
  const open: (Located[] | Map<string, Located>)[] = [];
  let key = { name: "", line: 1 };

  function add(value: Located["value"], line: number): void {
    const parent = open.at(-1) ?? top;
    if (Array.isArray(parent)) parent.push({ line, value });
    else parent.set(key.name, { line: key.line, value });
    if (typeof value !== "object" || value === null) return;
    if (open.push(value) > MAX_DEPTH)
      throw new Mistake(line, `The JSON nests more than ${MAX_DEPTH} levels. Flatten it.`);
  }

  visit(
    source,
    {
      onObjectBegin: (_offset, _length, line) => add(new Map(), line + 1),
      onArrayBegin: (_offset, _length, line) => add([], line + 1),
      onLiteralValue: (value, _offset, _length, line) => add(value, line + 1),
      onObjectEnd: () => open.pop(),
      onArrayEnd: () => open.pop(),
      onObjectProperty(name, _offset, _length, line) {
        key = { name, line: line + 1 };
        const first = (open.at(-1) as Map<string, Located>).get(name);
        if (first) throw new Mistake(key.line, `"${shorten(name, 80)}" is also on line ${first.line}. Merge the two.`);
      },
      onError(code, offset, length, line) {
        const problem = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
        const token = source.slice(offset, offset + length);
        const found = token ? shorten(token, 40) : "the end of the file";
        throw new Mistake(line + 1, `This is not valid JSON: ${problem.toLowerCase()} at ${found}.${adviceOn(token)}`);
      },
    },
    { allowTrailingComma: true },
  );
  return top[0] as Located;
}

function adviceOn(token: string): string {
  if (token.startsWith("#")) return " A comment starts with //.";
  if (token.startsWith("`")) return " Remove the Markdown code fence.";
  if (/^['‘“”]/.test(token)) return " Use straight double quotes.";
  if (/^\s/.test(token)) return " That is a special space: use a plain one.";
  return token.startsWith('"') ? " Check its commas, its closing quote, and that each backslash is doubled." : "";
}
