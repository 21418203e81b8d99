import { z } from "zod";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

const PhaseSchema = z.enum(["pre", "post"]);
const verdict = { decision: z.enum(["allow", "deny"]), reason: z.string().optional() };

const SimulationSchema = z.object({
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
  verdicts: z.array(z.object({ ...verdict, group: z.string(), handler: z.string(), error: z.string().optional() })),
});

export function hookRoutes({ agents, simulateHooks }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/berth/v1/agents/{id}/hooks:simulate",
      summary: "Ask an agent's hooks about a tool call, without making it",
      answer: SimulationSchema,
      body: z.strictObject({ tool: z.string().max(256), arguments: z.record(z.string(), z.unknown()).default({}) }),
      async handle({ project, param, body, signal }) {
        const { blueprint } = await agents.get(project, param("id"));
        return simulateHooks(project, { base: blueprint }, body, signal);
      },
    }),
  ];
}
