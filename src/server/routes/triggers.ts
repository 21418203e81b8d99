import * as z from "zod";
import { EmptySchema, listBody, PageQuerySchema } from "../../protocol/paging.ts";
import {
  CreateTriggerSchema,
  ExecutionSchema,
  ListTriggersSchema,
  TriggerSchema,
  UpdateTriggerSchema,
} from "../../protocol/trigger.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export const MAX_UPCOMING_TIMES = 100;

export function triggerRoutes({ triggers }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/triggers",
      summary: "Run an interaction on a schedule",
      body: CreateTriggerSchema,
      response: TriggerSchema,
      handle: ({ project, body }) => triggers.create(project, body),
    }),
    route({
      method: "GET",
      path: "/{v}/triggers",
      summary: "List triggers",
      query: ListTriggersSchema,
      response: z.object({ triggers: z.array(TriggerSchema), next_page_token: z.string().optional() }),
      handle: async ({ project, query }) => listBody("triggers", await triggers.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/{v}/triggers/{id}",
      summary: "Get a trigger",
      response: TriggerSchema,
      handle: ({ project, param }) => triggers.get(project, param("id")),
    }),
    route({
      method: "PATCH",
      path: "/{v}/triggers/{id}",
      summary: "Rename, pause or resume a trigger",
      body: UpdateTriggerSchema,
      response: TriggerSchema,
      handle: ({ project, param, body }) => triggers.update(project, param("id"), body),
    }),
    route({
      method: "DELETE",
      path: "/{v}/triggers/{id}",
      summary: "Delete a trigger and keep its history",
      response: EmptySchema,
      handle: ({ project, param }) => triggers.delete(project, param("id")).then(() => ({})),
    }),
    route({
      method: "POST",
      path: "/{v}/triggers/{id}/executions",
      summary: "Run a trigger now",
      response: ExecutionSchema,
      handle: ({ project, param }) => triggers.runNow(project, param("id")),
    }),
    route({
      method: "GET",
      path: "/{v}/triggers/{id}/executions",
      summary: "List a trigger's executions, newest first",
      query: PageQuerySchema,
      response: z.object({ trigger_executions: z.array(ExecutionSchema), next_page_token: z.string().optional() }),
      handle: async ({ project, param, query }) =>
        listBody("trigger_executions", await triggers.executions(project, param("id"), query)),
    }),
    route({
      method: "GET",
      path: "/berth/v1/triggers/{id}/upcoming",
      summary: "List a trigger's next times",
      query: z.object({ count: z.coerce.number().int().min(1).max(MAX_UPCOMING_TIMES).default(5) }),
      response: z.object({ times: z.array(z.string()) }),
      handle: async ({ project, param, query }) => ({
        times: await triggers.upcoming(project, param("id"), query.count),
      }),
    }),
  ];
}
