import {
  CreateEnvironmentSchema,
  EnvironmentListSchema,
  EnvironmentSchema,
  ListEnvironmentsSchema,
} from "../../protocol/environment-resource.ts";
import { OpenShellSchema, ShellInputSchema } from "../../protocol/environment-shell.ts";
import { EmptySchema, listBody } from "../../protocol/paging.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";
import { eventStream } from "../slow-responses.ts";

export function environmentRoutes(runtime: Runtime): Route[] {
  const { environmentResources: environments, shells } = runtime;
  return [
    route({
      method: "POST",
      path: "/{v}/environments",
      summary: "Create or fork an environment",
      body: CreateEnvironmentSchema,
      response: EnvironmentSchema,
      handle: ({ project, body }) => environments.create(project, body),
    }),
    route({
      method: "POST",
      path: "/berth/v1/environments",
      summary: "Create or fork an environment that never expires",
      body: CreateEnvironmentSchema,
      response: EnvironmentSchema,
      handle: ({ project, body }) => environments.create(project, body, { kept: true }),
    }),
    route({
      method: "POST",
      path: "/berth/v1/agents/{id}/environments",
      summary: "Create an environment as a run of this agent would, so that files can be uploaded first",
      response: EnvironmentSchema,
      async handle({ project, param }) {
        const { blueprint } = await runtime.agents.get(project, param("id"));
        return environments.get(project, (await runtime.environments.resolve(project, "remote", blueprint)).id);
      },
    }),
    route({
      method: "GET",
      path: "/{v}/environments",
      summary: "List environments",
      query: ListEnvironmentsSchema,
      response: EnvironmentListSchema,
      handle: async ({ project, query }) =>
        listBody(
          "environments",
          query.mode === "self_hosted" ? { items: [] } : await environments.list(project, query),
        ),
    }),
    route({
      method: "GET",
      path: "/{v}/environments/{id}",
      summary: "Get an environment",
      response: EnvironmentSchema,
      handle: ({ project, param }) => environments.get(project, param("id")),
    }),
    route({
      method: "DELETE",
      path: "/{v}/environments/{id}",
      summary: "Delete an environment and its files",
      response: EmptySchema,
      handle: ({ project, param }) => environments.delete(project, param("id")).then(() => ({})),
    }),
    route({
      method: "POST",
      path: "/berth/v1/environments/{id}/shells",
      summary: "Open a shell, run a command or connect to a port, and stream its output",
      body: OpenShellSchema,
      response: "text/event-stream",
      handle: async ({ project, param, body, signal }) =>
        eventStream(await shells.open(project, param("id"), body, signal)),
    }),
    route({
      method: "POST",
      path: "/berth/v1/environments/{id}/shells/{shell}/input",
      summary: "Send input or a window size to a shell",
      body: ShellInputSchema,
      response: EmptySchema,
      handle: ({ project, param, body }) => shells.type(project, param("id"), param("shell"), body).then(() => ({})),
    }),
  ];
}
