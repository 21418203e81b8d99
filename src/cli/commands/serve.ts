import { once } from "node:events";
import { pino } from "pino";
import type { ModelCatalogue } from "../../models/catalogue.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { LINK_MINUTES } from "../../runtime/access/sessions.ts";
import { DEFAULT_PROJECT, openRuntime, type Runtime } from "../../runtime/runtime.ts";
import { Metrics } from "../../runtime/telemetry/metrics.ts";
import { configuredModels } from "../../runtime/wiring/models.ts";
import { configuredTraces } from "../../runtime/wiring/traces.ts";
import { appWithConsole } from "../../server/console/app.ts";
import { signInLink } from "../../server/console/link.ts";
import { listen } from "../../server/listen.ts";
import { packagePath } from "../../settings/package-path.ts";
import type { Settings } from "../../settings/settings.ts";
import { shellWord, stopSignal } from "../process.ts";
import { providerVariables } from "../provider-variables.ts";

export async function serve(_: object, settings: Settings): Promise<void> {
  if (settings.databaseUrl && !settings.apiKey) {
    throw new BerthError(
      "failed_precondition",
      "Servers that share BERTH_DATABASE_URL must share a key. Give each the same BERTH_API_KEY.",
    );
  }
  const log = pino({ level: settings.logLevel, base: null }, process.stderr);
  const variables = await providerVariables();
  const models = await configuredModels(settings, variables);
  const traces = await configuredTraces(log);
  const runtime = await openRuntime(settings, { models, log, variables, metrics: new Metrics(), traces });
  const stopped = once(stopSignal(), "abort");
  const serverKey = settings.apiKey ?? (await runtime.data.apiKey());
  const hosts = [settings.host, ...(settings.consoleHosts ?? [])];
  const app = appWithConsole(runtime, { serverKey, hosts, folder: packagePath("dist/console") }, log);
  const listener = await listen(app, settings.host, settings.port);

  // The key itself stays out of this output, which often ends up in a log.
  const key = settings.apiKey ? "$BERTH_API_KEY" : `$(cat ${shellWord(runtime.data.apiKeyFile)})`;
  console.log(`Berth is listening on ${listener.url}
${modelLine(models)}

${await consoleLines(runtime, listener.url, settings)}

Point a Google SDK at it:
  export GOOGLE_GEMINI_BASE_URL=${listener.url}
  export GEMINI_API_KEY="${key}"
`);
  await runtime.checkSandbox().catch((error) => log.warn({}, messageOf(error)));

  try {
    runtime.startBackgroundTasks();
    await stopped;
    log.info({ seconds: settings.drainSeconds }, "waiting for runs to end; a second signal stops at once");
    await runtime.drain(settings.drainSeconds);
  } finally {
    await listener.close();
    await runtime.close();
    await traces?.close();
  }
}

/** A replica's output goes to logs that many people can read, so it gets no link. */
async function consoleLines({ sessions }: Runtime, url: string, { databaseUrl }: Settings): Promise<string> {
  if (databaseUrl) return "To open the console, sign in with a key, or run: berth console --server URL";
  const token = await sessions.createLink({ project: DEFAULT_PROJECT, key_hash: null });
  return `Open the console. This link signs in once, within ${LINK_MINUTES} minutes; berth console prints another:
  ${signInLink(url, token)}`;
}

function modelLine(models: ModelCatalogue): string {
  try {
    return `Model: ${models.resolve().name}`;
  } catch (error) {
    return messageOf(error);
  }
}
