import type { Runtime } from "../../runtime/runtime.ts";
import type { Route } from "../route.ts";
import { agentRoutes } from "./agents.ts";
import { checkpointRoutes } from "./checkpoints.ts";
import { credentialRoutes } from "./credentials.ts";
import { environmentRoutes } from "./environments.ts";
import { fileRoutes } from "./files.ts";
import { hookRoutes } from "./hooks.ts";
import { interactionRoutes } from "./interactions.ts";
import { operationRoutes } from "./operations.ts";
import { runRoutes } from "./runs.ts";
import { templateRoutes } from "./templates.ts";
import { triggerRoutes } from "./triggers.ts";
import { unsupportedRoutes } from "./unsupported.ts";
import { uploadRoutes } from "./uploads.ts";
import { webhookRoutes } from "./webhooks.ts";

/** Order matters, because the first route that matches handles the request. */
export function allRoutes(runtime: Runtime): Route[] {
  return [
    ...unsupportedRoutes(),
    ...interactionRoutes(runtime),
    ...runRoutes(runtime),
    ...checkpointRoutes(runtime),
    ...templateRoutes(runtime),
    ...agentRoutes(runtime),
    ...hookRoutes(runtime),
    ...environmentRoutes(runtime),
    ...fileRoutes(runtime),
    ...uploadRoutes(runtime),
    ...credentialRoutes(runtime),
    ...triggerRoutes(runtime),
    ...webhookRoutes(runtime),
    ...operationRoutes(runtime, () => allRoutes(runtime)),
  ];
}
