import * as z from "zod";
import type { LoggedEvent } from "../../protocol/events.ts";
import { InputSchema } from "../../protocol/input.ts";
import { listBody, listSchema } from "../../protocol/paging.ts";
import { DailyUsageSchema, RunQuerySchema, RunSummarySchema } from "../../protocol/run-summary.ts";
import { followUp } from "../../runtime/runs/follow-up.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { withCallDisplays } from "../../runtime/views/call-displays.ts";
import { type Route, route } from "../route.ts";
import { eventStream } from "../slow-responses.ts";

export const MAX_USAGE_DAYS = 3660;

/** These routes expose what Google's format has no fields for. */
export function runRoutes({ interactions, history }: Runtime): Route[] {
  return [
    route({
      method: "GET",
      path: "/berth/v1/interactions",
      summary: "List runs, newest first",
      query: RunQuerySchema,
      response: listSchema("interactions", RunSummarySchema),
      handle: async ({ project, query }) => listBody("interactions", await history.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/berth/v1/interactions/{id}",
      summary: "Read a run without its steps",
      response: RunSummarySchema,
      handle: async ({ project, param }) => history.summary(await interactions.find(project, param("id"))),
    }),
    route({
      method: "GET",
      path: "/berth/v1/interactions/{id}/events",
      summary: "Read or stream a run's own events, after the one whose seq is given",
      query: z.object({ after: z.coerce.number().int().min(0).default(0), stream: z.stringbool().default(false) }),
      response: [
        listSchema("events", z.looseObject({ type: z.string(), seq: z.int(), at: z.int() })),
        "text/event-stream",
      ],
      async handle({ project, param, query, signal }) {
        const run = await interactions.find(project, param("id"));
        if (query.stream) return eventStream(framed(interactions.follow(run, signal, query.after)));
        return { events: await interactions.events(run, query.after) };
      },
    }),
    route({
      method: "POST",
      path: "/berth/v1/interactions/{id}/follow-ups",
      summary: "Go on from a run in the background, with its agent, tools, instruction and budget",
      body: z.strictObject({
        input: InputSchema,
        environment: z.string().min(1).optional(),
        max_total_tokens: z.int().positive().optional(),
      }),
      response: RunSummarySchema,
      handle: async ({ project, param, body }) =>
        history.summary(await followUp(interactions, await interactions.find(project, param("id")), body)),
    }),
    route({
      method: "GET",
      path: "/berth/v1/usage",
      summary: "Tokens by day and agent",
      query: z.object({ days: z.coerce.number().int().min(1).max(MAX_USAGE_DAYS).default(30) }),
      response: listSchema("usage", DailyUsageSchema),
      handle: async ({ project, query }) => ({ usage: await history.usage(project, query.days) }),
    }),
  ];
}

async function* framed(events: AsyncIterable<LoggedEvent>): AsyncGenerator<LoggedEvent & { event_type: string }> {
  for await (const event of events) yield { event_type: event.type, ...withCallDisplays(event) };
}
