import * as z from "zod";
import { listBody, listSchema, PageQuerySchema } from "../../protocol/paging.ts";
import {
  CreateTriggerSchema,
  ExecutionSchema,
  ListTriggersSchema,
  TriggerSchema,
  UpdateTriggerSchema,
} from "../../protocol/trigger.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { resourceRoutes } from "../resource-routes.ts";
import { type Route, route } from "../route.ts";

export const MAX_UPCOMING_TIMES = 100;

export function triggerRoutes({ triggers }: Runtime): Route[] {
  return [
    ...resourceRoutes("/{v}/triggers", triggers, TriggerSchema, {
      create: { summary: "Run an interaction on a schedule", body: CreateTriggerSchema },
      list: { summary: "List triggers", query: ListTriggersSchema, plural: "triggers" },
      get: { summary: "Get a trigger" },
      update: { summary: "Rename, pause or resume a trigger", body: UpdateTriggerSchema },
      delete: { summary: "Delete a trigger and keep its history" },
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
      response: listSchema("trigger_executions", ExecutionSchema),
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
