import { z } from "zod";
import { CreateInteractionSchema } from "../../protocol/interaction.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";
import { eventStream, slowJson } from "../slow-responses.ts";

export function interactionRoutes({ interactions }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/interactions",
      body: CreateInteractionSchema,
      async handle({ project, body, signal }) {
        const run = await interactions.create(project, body);
        interactions.cancelOnAbort(run, signal, "The client closed its connection.");
        return body.stream ? eventStream(interactions.stream(run, signal)) : slowJson(() => interactions.result(run));
      },
    }),
    route({
      method: "GET",
      path: "/{v}/interactions/{id}",
      query: z.object({ stream: z.stringbool().default(false) }),
      async handle({ project, param, query, signal }) {
        const run = await interactions.find(project, param("id"));
        return query.stream ? eventStream(interactions.stream(run, signal)) : interactions.view(run);
      },
    }),
    route({
      method: "DELETE",
      path: "/{v}/interactions/{id}",
      handle: ({ project, param }) => interactions.delete(project, param("id")).then(() => ({})),
    }),
    route({
      method: "GET",
      path: "/berth/v1/interactions/{id}/events",
      query: z.object({ after: z.coerce.number().int().min(0).default(0) }),
      async handle({ project, param, query }) {
        return { events: await interactions.events(await interactions.find(project, param("id")), query.after) };
      },
    }),
  ];
}
