import type { ModelCatalogue } from "../models/catalogue.ts";
import { SandboxPool } from "../sandbox/pool.ts";
import type { Settings, Variables } from "../settings/settings.ts";
import { Sealer } from "../store/sealer.ts";
import { openSqlite } from "../store/sqlite.ts";
import { Store } from "../store/store.ts";
import { Agents } from "./agents.ts";
import { Bundles } from "./bundles.ts";
import { configuredNetwork, type Wiring } from "./configured-network.ts";
import { configuredDriver } from "./configured-parts.ts";
import { configuredSearch } from "./configured-search.ts";
import { Credentials } from "./credentials.ts";
import { DataFolder } from "./data-folder.ts";
import { Environments } from "./environments.ts";
import { Interactions } from "./interactions.ts";
import type { Log } from "./log.ts";
import { Networks } from "./networks.ts";
import { Runner } from "./runner.ts";
import { LayerCache } from "./sources/layer-cache.ts";
import { RemoteLayers } from "./sources/remote-layers.ts";

export { DEFAULT_PROJECT } from "../store/tables.ts";

/** All that Berth can do. The server and the commands are thin layers over it. */
export interface Runtime {
  data: DataFolder;
  agents: Agents;
  credentials: Credentials;
  environments: Environments;
  interactions: Interactions;
  /** Rejects, with the fix, when no sandbox can start on this machine. */
  checkSandbox(): Promise<void>;
  /** Ends the runs under way. Their results can still be read until `close`. */
  stopRuns(): Promise<void>;
  close(): Promise<void>;
}

export interface Surroundings {
  models: ModelCatalogue;
  log: Log;
  /** For providers' keys and the upstream proxy. */
  variables: Variables;
  wiring?: Wiring;
}

export async function openRuntime(settings: Settings, surroundings: Surroundings): Promise<Runtime> {
  const { models, log, variables, wiring } = surroundings;
  const data = await DataFolder.open(settings.dataDir);
  const { egress, certificates } = configuredNetwork(settings, variables, data, wiring);
  const sealer = new Sealer(settings.encryptionKey ?? (await data.encryptionKey()));
  const store = await Store.open(await openSqlite(data.database), sealer);
  const pool = new SandboxPool(configuredDriver(settings, data), {
    idleMs: settings.sandboxIdleSeconds * 1000,
    maxAlive: settings.maxSandboxes,
  });
  const credentials = new Credentials(store.credentials, egress.fetch);
  const networks = new Networks(egress, credentials, certificates);
  const bundles = new Bundles(store.bundles);
  const remote = new RemoteLayers(new LayerCache(store.sourceCache, pool), pool, networks);
  const environments = new Environments(store.environments, bundles, pool, networks, remote);
  const agents = new Agents(store.agents, environments);
  const runner = new Runner({
    events: store.events,
    environments,
    bundles,
    log,
    search: configuredSearch(settings, models, variables),
    defaultBudget: settings.maxTotalTokens,
  });
  const stopRuns = (): Promise<void> => runner.cancelAll("Berth was stopped during the run.");

  return {
    data,
    agents,
    credentials,
    environments,
    interactions: new Interactions({ store, agents, environments, models, runner }),
    checkSandbox: () => pool.check(),
    stopRuns,
    async close() {
      await stopRuns();
      await pool.close();
      await egress.close();
      await store.close();
    },
  };
}
