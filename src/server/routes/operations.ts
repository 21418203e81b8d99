import * as z from "zod";
import { BerthError } from "../../protocol/errors.ts";
import { DEFAULT_PROJECT, type Runtime } from "../../runtime/runtime.ts";
import { openApiDocument } from "../openapi.ts";
import { type Route, route } from "../route.ts";

export function operationRoutes(
  { telemetry, berthVersion: version, checkReady }: Runtime,
  allRoutes: () => Route[],
): Route[] {
  let document: object | undefined;
  return [
    route({
      method: "GET",
      path: "/healthz",
      summary: "Tell whether the server is up",
      isPublic: true,
      response: z.object({ status: z.literal("ok") }),
      handle: async () => ({ status: "ok" }),
    }),
    route({
      method: "GET",
      path: "/readyz",
      summary: "Tell whether the server should be sent requests",
      isPublic: true,
      response: z.object({ status: z.literal("ok") }),
      handle: () => checkReady().then(() => ({ status: "ok" })),
    }),
    route({
      method: "GET",
      path: "/metrics",
      summary: "Get the server's metrics, with a key of the default project",
      response: "text/plain",
      async handle({ project }) {
        if (project !== DEFAULT_PROJECT) {
          throw new BerthError("permission_denied", "Metrics span all projects. Send a key of the default project.");
        }
        if (!telemetry.metrics) throw new BerthError("not_found", "Only berth serve keeps metrics.");
        const headers = { "content-type": "text/plain; version=0.0.4; charset=utf-8" };
        return new Response(await telemetry.metrics.text(), { headers });
      },
    }),
    route({
      method: "GET",
      path: "/berth/v1/openapi.json",
      summary: "Get the API's OpenAPI document",
      isPublic: true,
      response: z.looseObject({ openapi: z.string() }),
      handle: async () => (document ??= openApiDocument(allRoutes(), version)),
    }),
  ];
}
