import { createHash, timingSafeEqual } from "node:crypto";
import { type Context, Hono } from "hono";
import { BerthError } from "../protocol/errors.ts";
import type { Log } from "../runtime/log.ts";
import { DEFAULT_PROJECT, type Runtime } from "../runtime/runtime.ts";
import { honoPath } from "./route.ts";
import { agentRoutes } from "./routes/agents.ts";
import { environmentRoutes } from "./routes/environments.ts";
import { interactionRoutes } from "./routes/interactions.ts";

const VERSIONS = ["v1beta", "v1"];

export function createApp(runtime: Runtime, apiKey: string, log: Log): Hono {
  const app = new Hono();
  app.get("/healthz", (context) => context.json({ status: "ok" }));

  for (const route of [interactionRoutes, agentRoutes, environmentRoutes].flatMap((routes) => routes(runtime))) {
    const paths = new Set(VERSIONS.map((version) => honoPath(route.path.replace("{v}", version))));
    app.on(route.method, [...paths], (context) => route.respond(context, authenticate(context, apiKey)));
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

/** The caller's project. */
function authenticate(context: Context, apiKey: string): string {
  const given = context.req.header("x-goog-api-key") ?? context.req.header("authorization")?.replace(/^Bearer /i, "");
  if (given && timingSafeEqual(hash(given), hash(apiKey))) return DEFAULT_PROJECT;
  const cause = given ? "The API key is not valid." : "There is no API key.";
  throw new BerthError("authentication", `${cause} Send this server's key in the x-goog-api-key header.`);
}

function hash(key: string): Buffer {
  return createHash("sha256").update(key).digest();
}
