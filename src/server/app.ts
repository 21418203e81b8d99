import { type Context, Hono } from "hono";
import { BerthError } from "../protocol/errors.ts";
import type { Log } from "../runtime/log.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Authenticate } from "./authenticate.ts";
import { requestLog } from "./request-log.ts";
import { honoPaths } from "./route.ts";
import { allRoutes } from "./routes/all.ts";

const VERSIONS = ["v1beta", "v1"];

export function createApp(runtime: Runtime, authenticate: Authenticate, log: Log): Hono {
  const app = new Hono();
  app.use(requestLog(log, runtime.telemetry.metrics));
  app.use(async (context, next) => {
    await next();
    // A response acknowledges a write. A read needs no flush, because the event log flushes before a run's end.
    if (context.req.method !== "GET" && context.res.status < 400) await runtime.flush();
  });

  for (const route of allRoutes(runtime)) {
    const paths = new Set(VERSIONS.flatMap((version) => honoPaths(route.path.replace("{v}", version))));
    app.on(route.method, [...paths], (context) => route.respond(context, authenticate));
  }

  app.notFound((context) => {
    const { method, path } = context.req;
    const message = `There is no route ${method} ${path}. Give the SDK a base URL with no path.`;
    return errorResponse(context, new BerthError("not_found", message));
  });
  app.onError((thrown, context) => {
    if (thrown instanceof BerthError) return errorResponse(context, thrown);
    log.error({ err: thrown, route: context.get("route"), request_id: context.get("requestId") }, "request failed");
    return errorResponse(context, new BerthError("api_error", "Berth hit an internal error. Its log has the cause."));
  });
  return app;
}

function errorResponse(context: Context, { code, message, status }: BerthError): Response {
  // The SDKs retry a conflict for seconds unless they are told not to wait.
  if (status === 409) context.header("retry-after-ms", "1");
  return context.json({ error: { code, message } }, status);
}
