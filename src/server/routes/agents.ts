import { z } from "zod";
import { AgentSchema, AgentVersionSchema, CreateAgentSchema, UpdateAgentSchema } from "../../protocol/agent.ts";
import { EnvironmentConfigSchema } from "../../protocol/environment.ts";
import { EmptySchema, listBody, listSchema, PageQuerySchema } from "../../protocol/paging.ts";
import { UpdateMaskSchema } from "../../protocol/update-mask.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export function agentRoutes({ agents, describeVersion }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/agents",
      summary: "Save an agent",
      body: CreateAgentSchema,
      answer: AgentSchema,
      handle: ({ project, body }) => agents.create(project, body),
    }),
    route({
      method: "GET",
      path: "/{v}/agents",
      summary: "List saved agents",
      query: PageQuerySchema.extend({ template: z.string().optional() }),
      answer: listSchema("agents", AgentSchema),
      handle: async ({ project, query }) => listBody("agents", await agents.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/{v}/agents/{id}",
      summary: "Read an agent",
      answer: AgentSchema,
      handle: ({ project, param }) => agents.view(project, param("id")),
    }),
    route({
      method: "PATCH",
      path: "/{v}/agents/{id}",
      summary: "Change an agent, which makes its next version",
      body: UpdateAgentSchema,
      query: UpdateMaskSchema,
      answer: AgentSchema,
      handle: ({ project, param, body, query }) => agents.update(project, param("id"), body, query.update_mask),
    }),
    route({
      method: "DELETE",
      path: "/{v}/agents/{id}",
      summary: "Delete an agent and its versions",
      answer: EmptySchema,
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
      answer: AgentVersionSchema,
      handle: async ({ project, body }) =>
        describeVersion(project, await agents.deploy(project, body.agent, body.files_from)),
    }),
    route({
      method: "GET",
      path: "/berth/v1/agents/{id}/versions",
      summary: "List an agent's versions, newest first",
      answer: listSchema("versions", AgentVersionSchema),
      async handle({ project, param }) {
        const versions = await agents.versions(project, param("id"));
        return { versions: await Promise.all(versions.map((version) => describeVersion(project, version))) };
      },
    }),
    route({
      method: "POST",
      path: "/berth/v1/agents/{id}:rollback",
      summary: "Make an earlier version the next one",
      body: z.strictObject({ version: z.int().positive().optional() }),
      answer: AgentVersionSchema,
      handle: async ({ project, param, body }) =>
        describeVersion(project, await agents.rollBack(project, param("id"), body.version)),
    }),
  ];
}
