import * as z from "zod";
import { CreateInteractionSchema, InteractionSchema } from "../../protocol/interaction.ts";
import { EmptySchema } from "../../protocol/paging.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { openingOf } from "../../runtime/views/interaction-views.ts";
import { type Route, route } from "../route.ts";
import { eventStream, slowJson } from "../slow-responses.ts";

export function interactionRoutes({ interactions, telemetry }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/interactions",
      summary: "Run an agent",
      body: CreateInteractionSchema,
      response: [InteractionSchema, "text/event-stream"],
      async handle({ project, body, request, signal }) {
        const run = await interactions.create(project, body);
        telemetry.join(run, request.headers);
        if (!body.background) interactions.cancelOnHangUp(run, signal);
        if (body.stream) return eventStream(interactions.stream(run, signal));
        return body.background ? openingOf(run) : slowJson(() => interactions.result(run));
      },
    }),
    route({
      method: "GET",
      path: "/{v}/interactions/{id}",
      summary: "Read or stream an interaction",
      response: [InteractionSchema, "text/event-stream"],
      query: z.object({
        stream: z.stringbool().default(false),
        last_event_id: z.string().regex(/^\d*$/, "send the event_id of the last event that you got").optional(),
      }),
      async handle({ project, param, query, signal }) {
        const run = await interactions.find(project, param("id"));
        const after = Number(query.last_event_id ?? 0);
        return query.stream ? eventStream(interactions.stream(run, signal, after)) : interactions.view(run);
      },
    }),
    ...["/{v}/interactions/{id}/cancel", "/{v}/interactions/{id}:cancel"].map((path) =>
      route({
        method: "POST",
        path,
        summary: "Cancel a run",
        response: InteractionSchema,
        handle: ({ project, param }) => interactions.cancel(project, param("id")),
      }),
    ),
    route({
      method: "DELETE",
      path: "/{v}/interactions/{id}",
      summary: "Delete an interaction",
      response: EmptySchema,
      handle: ({ project, param }) => interactions.delete(project, param("id")).then(() => ({})),
    }),
  ];
}
