import type { ModelCatalogue } from "../models/catalogue.ts";
import { SandboxPool } from "../disks/disks.ts";
import type { Settings, Variables } from "../settings/settings.ts";
import { VERSION } from "../settings/version.ts";
import { Agents } from "./agents/agents.ts";
import { BackgroundTasks } from "./background-tasks.ts";
import { Bundles } from "./agents/bundles.ts";
import { configuredDriver } from "./wiring/sandboxes.ts";
import { configuredNetwork, type Wiring } from "./wiring/network.ts";
import { configuredSearch } from "./wiring/search.ts";
import { configuredStore } from "./wiring/store.ts";
import { Credentials } from "./access/credentials.ts";
import { DataFolder } from "./data/data-folder.ts";
import { type EnvironmentServices, environmentServices } from "./environments/services.ts";
import { Environments } from "./environments/environments.ts";
import { Interactions } from "./runs/interactions.ts";
import { Keys } from "./access/keys.ts";
import type { Log } from "./log.ts";
import { McpServers } from "./agents/mcp-servers.ts";
import { Networks } from "./access/networks.ts";
import { readiness } from "./readiness.ts";
import { RunHistory } from "./runs/run-history.ts";
import { Ownership } from "./runs/ownership.ts";
import { Recovery } from "./runs/recovery.ts";
import { Runner } from "./runs/runner.ts";
import { Sessions } from "./access/sessions.ts";
import { hookSimulator, type SimulateHooks } from "./agents/simulate-hooks.ts";
import { LayerCache } from "./sources/layer-cache.ts";
import { RemoteLayers } from "./sources/remote-layers.ts";
import type { Metrics } from "./telemetry/metrics.ts";
import { Telemetry } from "./telemetry/telemetry.ts";
import type { Traces } from "./telemetry/traces.ts";
import { Templates } from "./agents/templates.ts";
import { Scheduler } from "./triggers/scheduler.ts";
import { Triggers } from "./triggers/triggers.ts";
import { AgentVersions } from "./views/agent-version.ts";
import { WebhookSender } from "./webhooks/webhook-sender.ts";
import { Webhooks } from "./webhooks/webhooks.ts";

export { DEFAULT_PROJECT } from "../store/tables.ts";

/** All that Berth can do. The server and the commands are thin layers over it. */
export interface Runtime extends EnvironmentServices {
  /** Of Berth. */
  version: string;
  data: DataFolder;
  agents: Agents;
  versions: AgentVersions;
  templates: Templates;
  keys: Keys;
  sessions: Sessions;
  history: RunHistory;
  credentials: Credentials;
  environments: Environments;
  interactions: Interactions;
  triggers: Triggers;
  webhooks: Webhooks;
  simulateHooks: SimulateHooks;
  telemetry: Telemetry;
  /** Rejects, with the fix, when no sandbox can start on this machine. */
  checkSandbox(): Promise<void>;
  /** Rejects while this process drains or its database does not answer. */
  checkReady(): Promise<void>;
  /** Resolves once all that is stored would survive a power cut. Files are flushed before the rows that name them. */
  flush(): Promise<void>;
  /** Begins what only a server does, such as adopting abandoned runs. */
  startBackgroundTasks(): void;
  /** Gives the runs under way this long, and then stops them. Their results can still be read until `close`. */
  drain(seconds: number): Promise<void>;
  close(): Promise<void>;
}

export interface Surroundings {
  models: ModelCatalogue;
  log: Log;
  /** For providers' keys and the upstream proxy. */
  variables: Variables;
  wiring?: Wiring;
  metrics?: Metrics;
  traces?: Traces;
}

export async function openRuntime(settings: Settings, surroundings: Surroundings): Promise<Runtime> {
  const { models, log, variables, wiring } = surroundings;
  const data = await DataFolder.open(settings.dataDir);
  const { egress, certificates } = configuredNetwork(settings, variables, data, wiring);
  const { db, store, jobs } = await configuredStore(settings, data, log);
  const driver = await configuredDriver(settings, data, db);
  const pool = new SandboxPool(driver, {
    idleMs: settings.sandboxIdleSeconds * 1000,
    maxAlive: settings.maxSandboxes,
  });
  const credentials = new Credentials(store.credentials, egress.fetch);
  const networks = new Networks(egress, credentials, certificates);
  const bundles = new Bundles(store.bundles);
  const remote = new RemoteLayers(new LayerCache(store.sourceCache, pool), pool, networks);
  const environments = new Environments(store, bundles, pool, networks, remote);
  const mcp = new McpServers(egress, credentials);
  const templates = new Templates(store, environments, mcp);
  const agents = new Agents({ store: store.agents, templates, environments, mcp, maxAgents: settings.maxAgents });
  const history = new RunHistory(store, settings);
  const search = configuredSearch(settings, models, variables);
  const runParts = { settings, store, environments, bundles, models, mcp, search };
  const isReplica = settings.databaseUrl !== undefined;
  const ownership = new Ownership(store.owners, log, isReplica);
  const telemetry = new Telemetry(() => pool.alive, surroundings.metrics, surroundings.traces);
  const runner = new Runner(runParts, ownership, telemetry, log);
  const recovery = new Recovery(store, ownership, runner, isReplica ? jobs : undefined);
  const services = environmentServices(runParts, pool);
  const interactions = new Interactions({ ...runParts, agents, runner, recovery });
  const triggerParts = { ...runParts, agents, interactions };
  const scheduler = new Scheduler(triggerParts, log);
  const tasks = new BackgroundTasks(log);

  async function drain(seconds: number): Promise<void> {
    scheduler.stop();
    await Promise.all([runner.drain(seconds), tasks.stop(), jobs.stop()]);
  }

  return {
    ...services,
    version: VERSION,
    data,
    agents,
    versions: new AgentVersions(agents, bundles),
    templates,
    keys: new Keys(store.keys),
    sessions: new Sessions(store.sessions),
    history,
    credentials,
    environments,
    interactions,
    triggers: new Triggers(triggerParts, scheduler),
    webhooks: new Webhooks(store, settings),
    simulateHooks: hookSimulator(environments, bundles, settings.hookErrors),
    telemetry,
    checkSandbox: () => pool.check(),
    checkReady: readiness(db, () => runner.isDraining),
    flush: () => store.flush(),
    startBackgroundTasks() {
      tasks.every(60_000, "expiring environments", () => services.environmentResources.expire());
      recovery.takeFromQueue();
      tasks.every(1000, "adopting runs", () => recovery.adoptAbandoned());
      scheduler.start(jobs, tasks);
      new WebhookSender(store, egress.fetch, log).start(jobs, tasks);
      tasks.every(60_000, "expiring runs", () => history.expire());
    },
    drain,
    async close() {
      await drain(0);
      await pool.close();
      await driver.close?.();
      await ownership.leave();
      await egress.close();
      await jobs.close();
      await store.close();
    },
  };
}
