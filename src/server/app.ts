import { Hono } from "hono";
import { BerthError } from "../protocol/errors.ts";
import type { Log } from "../runtime/log.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Authenticate } from "./authenticate.ts";
import { honoPaths } from "./route.ts";
import { allRoutes } from "./routes/all.ts";

const VERSIONS = ["v1beta", "v1"];

export function createApp(runtime: Runtime, authenticate: Authenticate, log: Log): Hono {
  const app = new Hono();
  app.get("/healthz", (context) => context.json({ status: "ok" }));

  for (const route of allRoutes(runtime)) {
    const paths = new Set(VERSIONS.flatMap((version) => honoPaths(route.path.replace("{v}", version))));
    app.on(route.method, [...paths], (context) => route.respond(context, authenticate));
  }

  app.notFound(({ req }) => {
    throw new BerthError(
      "not_found",
      `There is no route ${req.method} ${req.path}. Give the SDK a base URL with no path.`,
    );
  });
  app.onError((thrown, context) => {
    if (!(thrown instanceof BerthError)) log.error({ err: thrown, path: context.req.path }, "request failed");
    const error =
      thrown instanceof BerthError
        ? thrown
        : new BerthError("api_error", "Berth hit an internal error. Its log has the cause.");
    // The SDKs retry a conflict for seconds unless they are told not to wait.
    if (error.status === 409) context.header("retry-after-ms", "1");
    return context.json({ error: { code: error.code, message: error.message } }, error.status);
  });
  return app;
}
