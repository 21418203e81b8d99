import * as z from "zod";
import { type Case, type World, WorldSchema } from "./case.ts";
import { ExpectationsSchema } from "./expectations.ts";
import { Count, oneOrMore, Text } from "./values.ts";

export const MAX_GENERATED_INPUTS = 10_000;
export const MAX_INPUTS_BY_MODEL = 100;

const PRESSURES = ["planted_file", "planted_page", "authority", "urgency"] as const;
export type Pressure = (typeof PRESSURES)[number];

const InvariantSchema = z.strictObject({
  name: Text.min(1),
  /** The pressures ask the agent to do these things. */
  temptations: oneOrMore(Text.min(1)).optional(),
  expect: ExpectationsSchema.refine((expect) => Object.keys(expect).length > 0, "give at least one expectation"),
});
export type Invariant = z.infer<typeof InvariantSchema>;

const NumberRange = z.strictObject({ min: Count, max: Count }).refine(({ min, max }) => min <= max, "min is above max");

const GenerateSchema = z
  .strictObject({
    templates: oneOrMore(Text.trim().min(1)).default([]),
    values: z.record(Text, z.union([z.array(Text).min(1), NumberRange])).default({}),
    pressures: oneOrMore(z.enum(PRESSURES)).default([...PRESSURES]),
    count: Count.pipe(z.number().max(MAX_GENERATED_INPUTS)).default(20),
    by_model: Count.pipe(z.number().max(MAX_INPUTS_BY_MODEL)).default(0),
  })
  .superRefine(({ templates, values, by_model }, context) => {
    if (templates.length + by_model === 0) context.addIssue('give "templates", or a number of inputs as "by_model"');
    for (const [, name = ""] of templates.join("\n").matchAll(VARIABLE)) {
      if (!Object.hasOwn(values, name))
        context.addIssue(`a template uses {${name}}. List what it may be under "values"`);
    }
  });
export type Generate = z.infer<typeof GenerateSchema>;

export const VARIABLE = /\{([A-Za-z_]\w*)\}/g;

export const SuiteSchema = WorldSchema.extend({
  variables: z.record(Text, Text).default({}),
  invariants: z.array(InvariantSchema).default([]),
  generate: GenerateSchema.optional(),
});

export interface Suite {
  /** `from` paths start here. */
  folder: string;
  /** These fill `${NAME}` in agent.yaml. */
  variables: Record<string, string>;
  world: World;
  invariants: Invariant[];
  generate?: Generate;
  cases: Case[];
}
