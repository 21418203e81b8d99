import { AgentSchema } from "../../protocol/agent.ts";
import { listBody, PageQuerySchema } from "../../protocol/paging.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export function agentRoutes({ agents }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/agents",
      body: AgentSchema,
      handle: ({ project, body }) => agents.create(project, body),
    }),
    route({
      method: "GET",
      path: "/{v}/agents",
      query: PageQuerySchema,
      handle: async ({ project, query }) => listBody("agents", await agents.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/{v}/agents/{id}",
      handle: ({ project, param }) => agents.view(project, param("id")),
    }),
    route({
      method: "DELETE",
      path: "/{v}/agents/{id}",
      handle: ({ project, param }) => agents.delete(project, param("id")).then(() => ({})),
    }),
  ];
}
