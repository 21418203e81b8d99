import { randomUUID } from "node:crypto";
import type { HttpBindings } from "@hono/node-server";
import type { MiddlewareHandler } from "hono";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/telemetry/metrics.ts";

declare module "hono" {
  interface ContextVariableMap {
    requestId: string;
    /** Only the matched pattern is logged, because a path can hold a file's name or an upload's token. */
    route: string | undefined;
    project: string | undefined;
  }
}

/** Logs and counts each request once its response has ended, which for a stream is long after it began. */
export function requestLog(log: Log, metrics?: Metrics): MiddlewareHandler<{ Bindings: Partial<HttpBindings> }> {
  return async (context, next) => {
    const start = performance.now();
    const requestId = randomUUID();
    context.set("requestId", requestId);
    await next();
    context.header("x-request-id", requestId);

    const outgoing = context.env?.outgoing;
    const record = (): void => {
      const request = {
        method: context.req.method,
        route: context.get("route") ?? "unmatched",
        status: context.res.status,
        ms: Math.round((performance.now() - start) * 10) / 10,
      };
      metrics?.request(request);
      const aborted = outgoing && !outgoing.writableFinished ? true : undefined;
      log.info({ ...request, project: context.get("project"), request_id: requestId, aborted }, "request");
    };
    if (outgoing && !outgoing.closed) outgoing.once("close", record);
    else record();
  };
}
