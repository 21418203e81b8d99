import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export function environmentRoutes({ environments }: Runtime): Route[] {
  return [
    route({
      method: "GET",
      path: "/{v}/files/environment-{id}:download",
      async handle({ project, param }) {
        const archive = await environments.snapshot(project, param("id"));
        return new Response(ReadableStream.from(archive), { headers: { "content-type": "application/x-tar" } });
      },
    }),
  ];
}
