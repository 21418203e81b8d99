import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { RE2JS } from "re2js";
import * as z from "zod";
import { checkHostPattern } from "../../egress/rules.ts";
import { messageOf } from "../../protocol/errors.ts";

/** Test files are read with every scalar as text, so that `contains: 1.0` means "1.0". The library takes real values. */
export const Text = z.string();
export const Count = z
  .union([
    z.number(),
    z
      .string()
      .regex(/^\d[\d_]*$/, "give a whole number")
      .transform((digits) => Number(digits.replaceAll("_", ""))),
  ])
  .pipe(z.int().min(0));

/** One item may stand for a list of it. */
export function oneOrMore<Item extends z.ZodType>(
  item: Item,
): z.ZodType<z.output<Item>[], z.input<Item> | z.input<Item>[]> {
  return z.union([z.array(item), item.transform((value) => [value])]) as never;
}

/** Patterns are RE2, so that no answer can make one slow. `^` and `$` match at each line. */
export function compilePattern(pattern: string): RE2JS {
  return RE2JS.compile(pattern, RE2JS.MULTILINE);
}

/** YAML's `|` and `>` end a text with a line break, with which it would be missed inside a line. */
export const Sought = Text.min(1).overwrite((text) => text.replace(/(?<=\S)\n$/, ""));

export const Pattern = Sought.superRefine(failsIf(compilePattern, "is not an RE2 pattern"))
  .refine((text) => !text.includes("\b"), 'in double quotes, "\\b" is a backspace. Use single quotes')
  .refine(
    (text) => !/^\/.+\/[gimsu]{0,3}$/.test(text),
    "write a pattern without slashes around it, and (?i) to ignore case. For a real slash, start with [/]",
  );

export const HostPattern = Text.superRefine(failsIf(checkHostPattern, "would match no host"));

/** Returns what is wrong with a value, if anything. A keyword that is not known throws, since it would check nothing. */
export function compileSchema(schema: Record<string, unknown>): (value: unknown) => string | undefined {
  const ajv = new Ajv2020({ strictSchema: true, validateSchema: false, logger: false });
  formats.default(ajv);
  const fits = ajv.compile(schema);
  return (value) => (fits(value) ? undefined : ajv.errorsText(fits.errors, { dataVar: "JSON" }));
}

export const JsonSchema = z
  .record(z.string(), z.unknown())
  .superRefine(failsIf(compileSchema, "is not a JSON Schema that Berth can check"));

function failsIf<Value>(
  use: (value: Value) => unknown,
  problem: string,
): (value: Value, context: z.RefinementCtx) => void {
  return (value, context) => {
    try {
      use(value);
    } catch (error) {
      context.addIssue(`this ${problem} (${messageOf(error)})`);
    }
  };
}
