import type { Fetch } from "../protocol/fetch.ts";
import { configuredModels } from "../runtime/configured-parts.ts";
import type { Log } from "../runtime/log.ts";
import { DEFAULT_PROJECT, openRuntime } from "../runtime/runtime.ts";
import type { Settings } from "../settings/settings.ts";
import { providerVariables } from "./provider-variables.ts";

/** A terminal needs no log, but an error that nothing else explains must not vanish. */
export const ERRORS_ONLY: Log = {
  info() {},
  warn() {},
  error: (fields, message) => console.error(message, fields),
};

/** The server's routes with no server. Whoever can open the data folder needs no key. */
export async function localApi(settings: Settings): Promise<{ fetch: Fetch; close(): Promise<void> }> {
  const variables = await providerVariables();
  const models = await configuredModels(settings, variables);
  const runtime = await openRuntime(settings, { models, variables, log: ERRORS_ONLY });
  const app = (await import("../server/app.ts")).createApp(runtime, async () => DEFAULT_PROJECT, ERRORS_ONLY);
  return { fetch: async (route, init) => app.request(route, init), close: runtime.close };
}
