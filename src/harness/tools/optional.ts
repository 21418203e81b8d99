import * as z from "zod";

/** Declares an optional argument. Models also send null for those, which is accepted but not in the JSON Schema. */
export function optional<Value>(schema: z.ZodType<Value>): z.ZodOptional<z.ZodType<Value | undefined>> {
  return z.preprocess((value) => value ?? undefined, schema.optional()).optional();
}
