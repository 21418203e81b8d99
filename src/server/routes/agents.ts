import * as z from "zod";
import { AgentSchema, AgentVersionSchema, CreateAgentSchema, UpdateAgentSchema } from "../../protocol/agent.ts";
import { EnvironmentConfigSchema } from "../../protocol/environment.ts";
import { listSchema, PageQuerySchema } from "../../protocol/paging.ts";
import { AgentSummarySchema, ChangeSchema } from "../../protocol/summary.ts";
import { UpdateMaskSchema } from "../../protocol/update-mask.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { resourceRoutes } from "../resource-routes.ts";
import { type Route, route } from "../route.ts";

const VersionSchema = z.coerce.number().int().positive();

export function agentRoutes({ agents, versions }: Runtime): Route[] {
  return [
    ...resourceRoutes("/{v}/agents", agents, AgentSchema, {
      create: { summary: "Save an agent", body: CreateAgentSchema },
      list: {
        summary: "List saved agents",
        query: PageQuerySchema.extend({ template: z.string().optional() }),
        plural: "agents",
      },
      get: { summary: "Read an agent" },
      update: {
        summary: "Change an agent, which makes its next version",
        body: UpdateAgentSchema,
        query: UpdateMaskSchema,
      },
      delete: { summary: "Delete an agent and its versions" },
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
