import type { ModelCatalogue } from "../models/catalogue.ts";
import type { Fetch } from "../protocol/fetch.ts";
import { ERRORS_ONLY } from "../runtime/log.ts";
import { openRuntime, type Runtime } from "../runtime/runtime.ts";
import { configuredModels } from "../runtime/wiring/models.ts";
import type { Settings, Variables } from "../settings/settings.ts";
import { providerVariables } from "./provider-variables.ts";
import { tell } from "./terminal.ts";

/** `dotenv` is an agent's own, which may hold a provider's key. */
export async function openLocalRuntime(
  settings: Settings,
  dotenv?: Variables,
): Promise<Runtime & { models: ModelCatalogue }> {
  const variables = await providerVariables(dotenv);
  const models = await configuredModels(settings, variables);
  const onUpgrade = (left: number): void => tell(`Upgrading the files that an earlier release stored: ${left} left.`);
  const runtime = await openRuntime(settings, { models, variables, log: ERRORS_ONLY, onUpgrade });
  try {
    await runtime.keys.requireProject(settings.project);
    return { ...runtime, models };
  } catch (error) {
    await runtime.close();
    throw error;
  }
}

/** The server's routes with no server. Whoever can open the data folder needs no key. */
export async function localApi(
  settings: Settings,
  dotenv?: Variables,
): Promise<{ fetch: Fetch; close(): Promise<void> }> {
  const runtime = await openLocalRuntime(settings, dotenv);
  const app = (await import("../server/app.ts")).createApp(runtime, async () => settings.project, ERRORS_ONLY);
  return { fetch: async (route, init) => app.request(route, init), close: runtime.close };
}
