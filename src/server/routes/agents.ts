import * as z from "zod";
import { AgentSchema, AgentVersionSchema, CreateAgentSchema, UpdateAgentSchema } from "../../protocol/agent.ts";
import { EnvironmentConfigSchema } from "../../protocol/environment.ts";
import { EmptySchema, listBody, listSchema, PageQuerySchema } from "../../protocol/paging.ts";
import { AgentSummarySchema, ChangeSchema } from "../../protocol/summary.ts";
import { UpdateMaskSchema } from "../../protocol/update-mask.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

const VersionSchema = z.coerce.number().int().positive();

export function agentRoutes({ agents, versions }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/agents",
      summary: "Save an agent",
      body: CreateAgentSchema,
      response: AgentSchema,
      handle: ({ project, body }) => agents.create(project, body),
    }),
    route({
      method: "GET",
      path: "/{v}/agents",
      summary: "List saved agents",
      query: PageQuerySchema.extend({ template: z.string().optional() }),
      response: listSchema("agents", AgentSchema),
      handle: async ({ project, query }) => listBody("agents", await agents.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/{v}/agents/{id}",
      summary: "Read an agent",
      response: AgentSchema,
      handle: ({ project, param }) => agents.view(project, param("id")),
    }),
    route({
      method: "PATCH",
      path: "/{v}/agents/{id}",
      summary: "Change an agent, which makes its next version",
      body: UpdateAgentSchema,
      query: UpdateMaskSchema,
      response: AgentSchema,
      handle: ({ project, param, body, query }) => agents.update(project, param("id"), body, query.update_mask),
    }),
    route({
      method: "DELETE",
      path: "/{v}/agents/{id}",
      summary: "Delete an agent and its versions",
      response: EmptySchema,
      handle: ({ project, param }) => agents.delete(project, param("id")).then(() => ({})),
    }),
    route({
      method: "POST",
      path: "/berth/v1/agents:deploy",
      summary: "Save an agent, or its next version, with the files that were uploaded to an environment",
      body: z.strictObject({
        agent: AgentSchema.omit({ environment_id: true }).extend({
          base_environment: EnvironmentConfigSchema.optional(),
        }),
        files_from: z.string(),
      }),
      response: AgentVersionSchema,
      handle: async ({ project, body }) =>
        versions.describe(project, await agents.deploy(project, body.agent, body.files_from)),
    }),
    route({
      method: "GET",
      path: "/berth/v1/agents/{id}/versions",
      summary: "List an agent's versions, newest first",
      response: listSchema("versions", AgentVersionSchema),
      handle: async ({ project, param }) => ({ versions: await versions.list(project, param("id")) }),
    }),
    route({
      method: "GET",
      path: "/berth/v1/agents/{id}/summary",
      summary: "Read a version's instructions, skills, hooks and network policy",
      query: z.object({ version: VersionSchema.optional() }),
      response: AgentSummarySchema,
      handle: ({ project, param, query }) => versions.summary(project, param("id"), query.version),
    }),
    route({
      method: "GET",
      path: "/berth/v1/agents/{id}/changes",
      summary: "Compare two versions",
      query: z.object({ from: VersionSchema, to: VersionSchema.optional() }),
      response: listSchema("changes", ChangeSchema),
      handle: async ({ project, param, query }) => ({
        changes: await versions.changes(project, param("id"), query.from, query.to),
      }),
    }),
    route({
      method: "POST",
      path: "/berth/v1/agents/{id}:rollback",
      summary: "Make an earlier version the next one",
      body: z.strictObject({ version: z.int().positive().optional() }),
      response: AgentVersionSchema,
      handle: async ({ project, param, body }) =>
        versions.describe(project, await agents.rollBack(project, param("id"), body.version)),
    }),
  ];
}
