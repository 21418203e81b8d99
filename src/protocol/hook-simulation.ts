import * as z from "zod";

const PhaseSchema = z.enum(["pre", "post"]);
const verdict = { decision: z.enum(["allow", "deny"]), reason: z.string().optional() };

/** This is what an agent's hooks say about one call. */
export const SimulationSchema = z.object({
  ...verdict,
  rules: z.array(
    z.object({
      group: z.string(),
      phase: PhaseSchema,
      line: z.int(),
      matcher: z.string(),
      handlers: z.array(z.string()),
      payload: z.record(z.string(), z.unknown()),
    }),
  ),
  verdicts: z.array(
    z.object({ ...verdict, phase: PhaseSchema, group: z.string(), handler: z.string(), error: z.string().optional() }),
  ),
});
export type Simulation = z.infer<typeof SimulationSchema>;
