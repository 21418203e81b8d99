import type { ModelCatalogue } from "../models/catalogue.ts";
import { SandboxPool } from "../sandbox/pool.ts";
import type { Settings } from "../settings/settings.ts";
import { openSqlite } from "../store/sqlite.ts";
import { Store } from "../store/store.ts";
import { Agents } from "./agents.ts";
import { Bundles } from "./bundles.ts";
import { configuredDriver } from "./configured-parts.ts";
import { DataFolder } from "./data-folder.ts";
import { Environments } from "./environments.ts";
import { Interactions } from "./interactions.ts";
import type { Log } from "./log.ts";
import { Runner } from "./runner.ts";

export { DEFAULT_PROJECT } from "../store/tables.ts";

/** All that Berth can do. The server and the commands are thin layers over it. */
export interface Runtime {
  data: DataFolder;
  agents: Agents;
  environments: Environments;
  interactions: Interactions;
  /** Rejects, with the fix, when no sandbox can start on this machine. */
  checkSandbox(): Promise<void>;
  /** Ends the runs under way. Their results can still be read until `close`. */
  stopRuns(): Promise<void>;
  close(): Promise<void>;
}

export async function openRuntime(settings: Settings, models: ModelCatalogue, log: Log): Promise<Runtime> {
  const data = await DataFolder.open(settings.dataDir);
  const store = new Store(await openSqlite(data.database));
  const pool = new SandboxPool(configuredDriver(settings, data), {
    idleMs: settings.sandboxIdleSeconds * 1000,
    maxAlive: settings.maxSandboxes,
  });
  const bundles = new Bundles(store.bundles);
  const environments = new Environments(store.environments, bundles, pool);
  const agents = new Agents(store.agents, environments);
  const runner = new Runner({
    events: store.events,
    environments,
    bundles,
    log,
    defaultBudget: settings.maxTotalTokens,
  });
  const stopRuns = (): Promise<void> => runner.cancelAll("Berth was stopped during the run.");

  return {
    data,
    agents,
    environments,
    interactions: new Interactions({ store, agents, environments, models, runner }),
    checkSandbox: () => pool.check(),
    stopRuns,
    async close() {
      await stopRuns();
      await pool.close();
      await store.close();
    },
  };
}
