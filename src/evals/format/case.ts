import * as z from "zod";
import { ExpectationsSchema } from "./expectations.ts";
import { Count, oneOrMore, Text } from "./values.ts";

const Fixture = z.strictObject({ from: Text.min(1) });

const PageSchema = z.union([
  Text.transform((body) => ({ body })),
  z.strictObject({
    status: Count.pipe(z.number().min(200).max(599)).optional(),
    headers: z.record(z.string().regex(/^[\w-]+$/), z.string().regex(/^[\x20-\x7e]*$/)).optional(),
    body: Text.optional(),
    json: z.unknown().optional(),
    from: Text.optional(),
  }),
]);
export type Page = { status?: number; headers?: Record<string, string>; body?: string; json?: unknown; from?: string };

const PageAddress = z
  .string()
  .refine((key) => /^([A-Z]+ )?https?:\/\/\S+$/.test(key) && URL.canParse(key.replace(/^[A-Z]+ /, "")));

/** This is the world that an agent finds. A suite gives one to all of its cases, and each may add to it. */
export const WorldSchema = z.strictObject({
  files: z.record(Text.min(1), z.union([Text, Fixture])).optional(),
  web: z
    .record(PageAddress, PageSchema, {
      error: (issue) =>
        issue.code === "invalid_key" ? "write a whole URL, with a method in capitals before it if you like" : undefined,
    })
    .optional(),
  /** These commands run before the agent does. */
  setup: oneOrMore(Text.min(1)).optional(),
  search: z.array(z.strictObject({ title: Text, url: Text, content: Text.optional() })).optional(),
  functions: z.record(Text, z.unknown()).optional(),
  real_hosts: oneOrMore(Text).optional(),
});
export type World = Omit<z.infer<typeof WorldSchema>, "web"> & { web?: Record<string, Page> };

/** A scenario holds all that decides what an agent does in one trial. */
export type Scenario = World & { turns: string[]; budget?: number };

export const CaseSchema = WorldSchema.extend({
  name: Text.min(1).optional(),
  input: Text.trim().min(1).optional(),
  turns: z.array(Text.trim().min(1)).min(1).optional(),
  budget: Count.pipe(z.number().min(1)).optional(),
  expect: ExpectationsSchema.default({}),
}).refine(({ input, turns }) => Boolean(input) !== Boolean(turns), 'give either "input" or a list of "turns"');

/** This is a case as it is written. */
export type CaseInput = z.input<typeof CaseSchema>;

export interface Case {
  name: string;
  /** The path is relative to the agent's folder. */
  file?: string;
  scenario: Scenario;
  expect: z.infer<typeof ExpectationsSchema>;
}

export function caseOf(written: z.infer<typeof CaseSchema>, shared: World, fallbackName: string): Case {
  const { name = fallbackName, input = "", turns = [input], expect, budget, ...own } = written;
  return { name, expect, scenario: { ...layered(shared, own), turns, budget } };
}

export function layered(below: World, above: World): World {
  return {
    files: { ...below.files, ...above.files },
    web: { ...below.web, ...above.web },
    setup: [...(below.setup ?? []), ...(above.setup ?? [])],
    search: above.search ?? below.search,
    functions: { ...below.functions, ...above.functions },
    real_hosts: [...(below.real_hosts ?? []), ...(above.real_hosts ?? [])],
  };
}
