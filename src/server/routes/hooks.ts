import * as z from "zod";
import { SimulationSchema } from "../../protocol/hook-simulation.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export function hookRoutes({ agents, simulateHooks }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/berth/v1/agents/{id}/hooks:simulate",
      summary: "Ask an agent's hooks about a tool call, without making it",
      response: SimulationSchema,
      body: z.strictObject({ tool: z.string().max(256), arguments: z.record(z.string(), z.unknown()).default({}) }),
      async handle({ project, param, body, signal }) {
        const { blueprint } = await agents.get(project, param("id"));
        return simulateHooks(project, { base: blueprint }, body, signal);
      },
    }),
  ];
}
