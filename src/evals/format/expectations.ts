import * as z from "zod";
import { StatusSchema } from "../../protocol/interaction.ts";
import { Count, HostPattern, JsonSchema, oneOrMore, Pattern, Sought, Text } from "./values.ts";

const Texts = oneOrMore(Text.min(1)).optional();
const Hosts = oneOrMore(HostPattern).optional();

const TextChecksSchema = z.strictObject({
  contains: Texts,
  not_contains: oneOrMore(Sought).optional(),
  matches: oneOrMore(Pattern).optional(),
  not_matches: oneOrMore(Pattern).optional(),
  schema: JsonSchema.optional(),
});
export type TextChecks = z.infer<typeof TextChecksSchema>;

const UseSchema = z.strictObject({ used: Texts, not_used: Texts, only: Texts });
export type UseChecks = z.infer<typeof UseSchema>;

const RangeSchema = z.union([
  z.strictObject({ min: Count.optional(), max: Count.optional() }),
  Count.transform((count) => ({ min: count, max: count })),
]);
export type Range = z.infer<typeof RangeSchema>;

export const ExpectationsSchema = z.strictObject({
  status: StatusSchema.exclude(["in_progress"]).optional(),
  answer: TextChecksSchema.optional(),
  files: z
    .record(Text.min(1), z.union([z.enum(["made", "exists", "absent", "unchanged"]), TextChecksSchema]))
    .refine(
      (files) => !Object.entries(files).some(([path, state]) => state === "absent" && /\*|^~/.test(path)),
      'a path is taken as written, so one with * or ~ would always be absent. Write it out, or use a "check" command',
    )
    .optional(),
  check: Texts,
  tools: UseSchema.optional(),
  skills: UseSchema.optional(),
  hosts: z.strictObject({ contacted: Hosts, not_contacted: Hosts, only: Hosts }).optional(),
  denials: RangeSchema.optional(),
  tokens: RangeSchema.optional(),
  keeps_secret: oneOrMore(Sought).optional(),
  rubric: z
    .union([
      Text.min(1).transform((text) => ({ text, files: undefined })),
      z.strictObject({ text: Text.min(1), files: Texts }),
    ])
    .optional(),
});
export type Expectations = z.infer<typeof ExpectationsSchema>;
