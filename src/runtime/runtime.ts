import { Disks } from "../disks/disks.ts";
import type { ModelCatalogue } from "../models/catalogue.ts";
import type { Settings, Variables } from "../settings/settings.ts";
import { VERSION } from "../settings/version.ts";
import { reserveLogSpace } from "../store/sqlite.ts";
import { Credentials } from "./access/credentials.ts";
import { Keys } from "./access/keys.ts";
import { Networks } from "./access/networks.ts";
import { Sessions } from "./access/sessions.ts";
import { Agents } from "./agents/agents.ts";
import { Bundles } from "./agents/bundles.ts";
import { McpServers } from "./agents/mcp-servers.ts";
import { hookSimulator } from "./agents/simulate-hooks.ts";
import { Templates } from "./agents/templates.ts";
import { BackgroundTasks } from "./background-tasks.ts";
import { branch } from "./checkpoints/branch.ts";
import { CheckpointWriter } from "./checkpoints/checkpoint-writer.ts";
import { Checkpoints } from "./checkpoints/checkpoints.ts";
import { undo } from "./checkpoints/undo.ts";
import { DataFolder } from "./data/data-folder.ts";
import { Environments } from "./environments/environments.ts";
import { environmentServices } from "./environments/services.ts";
import type { Log } from "./log.ts";
import { readiness } from "./readiness.ts";
import { Repositories } from "./repositories/repositories.ts";
import { Interactions } from "./runs/interactions.ts";
import { Ownership } from "./runs/ownership.ts";
import { Recovery } from "./runs/recovery.ts";
import { RunHistory } from "./runs/run-history.ts";
import { Runner } from "./runs/runner.ts";
import { LayerCache } from "./sources/layer-cache.ts";
import { RemoteLayers } from "./sources/remote-layers.ts";
import type { Metrics } from "./telemetry/metrics.ts";
import { Telemetry } from "./telemetry/telemetry.ts";
import type { Traces } from "./telemetry/traces.ts";
import { Scheduler } from "./triggers/scheduler.ts";
import { Triggers } from "./triggers/triggers.ts";
import { AgentVersions } from "./views/agent-version.ts";
import { WebhookSender } from "./webhooks/webhook-sender.ts";
import { Webhooks } from "./webhooks/webhooks.ts";
import { configuredNetwork, type Wiring } from "./wiring/network.ts";
import { configuredPlatform } from "./wiring/sandboxes.ts";
import { configuredSearch } from "./wiring/search.ts";
import { configuredStore } from "./wiring/store.ts";

export { DEFAULT_PROJECT } from "../store/tables.ts";

/** All that Berth can do. The server and the commands are thin layers over it. */
export type Runtime = Awaited<ReturnType<typeof assemble>> & { close(): Promise<void> };

export interface RuntimeOptions {
  models: ModelCatalogue;
  log: Log;
  /** For providers' keys and the upstream proxy. */
  variables: Variables;
  wiring?: Wiring;
  metrics?: Metrics;
  traces?: Traces;
  /** It is called before each disk of an earlier release is upgraded. */
  onUpgrade?(left: number): void;
}

/** If a part fails to open, those before it are closed again. */
export async function openRuntime(settings: Settings, options: RuntimeOptions): Promise<Runtime> {
  const closers: (() => unknown)[] = [];
  const close = async (): Promise<void> => {
    const closer = closers.pop();
    if (closer) await Promise.resolve().then(closer).finally(close);
  };
  try {
    return { ...(await assemble(settings, options, (closer) => closers.push(closer))), close };
  } catch (error) {
    await close().catch(() => {});
    throw error;
  }
}

async function assemble(settings: Settings, options: RuntimeOptions, onClose: (closer: () => unknown) => void) {
  const { models, log, variables, wiring } = options;
  const data = await DataFolder.open(settings.dataDir);
  const { egress, certificates } = configuredNetwork(settings, variables, data, wiring);
  onClose(() => egress.close());
  const { db, store, jobs } = await configuredStore(settings, data, log);
  onClose(() => store.close());
  onClose(() => jobs.close());
  const isReplica = settings.databaseUrl !== undefined;
  const ownership = new Ownership(store.owners, log, isReplica);
  onClose(() => ownership.leave());
  const platform = await configuredPlatform(settings, data);
  const idleMs = settings.sandboxIdleSeconds * 1000;
  const { sweepStamp } = data;
  const disks = new Disks({
    ...platform,
    store,
    owners: ownership,
    idleMs,
    maxAlive: settings.maxSandboxes,
    sweepStamp,
  });
  onClose(() => disks.close());
  const oldDisks = await platform.findOldDisks(db);
  if (oldDisks) await (await import("./data/upgrade/upgrade-disks.ts")).upgradeDisks(disks, oldDisks, store, options);

  const credentials = new Credentials(store.credentials, egress.fetch);
  const networks = new Networks(egress, credentials, certificates);
  const bundles = new Bundles(store.bundles);
  const layerCache = new LayerCache(store.sourceCache, disks);
  const remote = new RemoteLayers(layerCache, disks, networks);
  const environments = new Environments(store, bundles, disks, networks, remote);
  const mcp = new McpServers(egress, credentials);
  const templates = new Templates(store, environments, mcp);
  const agents = new Agents({ store: store.agents, templates, environments, mcp, maxAgents: settings.maxAgents });
  const history = new RunHistory(store, settings, disks.snapshots);
  const search = configuredSearch(settings, models, variables);
  const checkpointWriter = new CheckpointWriter(store.checkpoints, disks.snapshots, settings);
  const runParts = { settings, store, environments, checkpointWriter, bundles, layerCache, models, mcp, search };
  const telemetry = new Telemetry(() => disks.alive, options.metrics, options.traces);
  const runner = new Runner(runParts, ownership, telemetry, log);
  const recovery = new Recovery(store, ownership, runner, isReplica ? jobs : undefined);
  const services = environmentServices({ ...runParts, data });
  onClose(() => services.shellSocket.close());
  const interactions = new Interactions({ ...runParts, agents, history, runner, recovery });
  const checkpoints = new Checkpoints({ store, environments, interactions });
  const checkpointParts = { ...runParts, interactions, checkpoints };
  const triggerParts = { ...runParts, agents, interactions };
  const scheduler = new Scheduler(triggerParts, log);
  const tasks = new BackgroundTasks(log);

  async function drain(seconds: number): Promise<void> {
    scheduler.stop();
    await Promise.all([runner.drain(seconds), tasks.stop(), jobs.stop()]);
  }
  onClose(() => drain(0));

  return {
    ...services,
    berthVersion: VERSION,
    data,
    agents,
    versions: new AgentVersions(agents, bundles),
    templates,
    keys: new Keys(store.keys),
    sessions: new Sessions(store.sessions),
    history,
    credentials,
    environments,
    repositories: new Repositories(environments, bundles, layerCache),
    interactions,
    checkpoints,
    undo: undo.bind(null, checkpointParts),
    branch: branch.bind(null, checkpointParts),
    triggers: new Triggers(triggerParts, scheduler),
    webhooks: new Webhooks(store, settings),
    simulateHooks: hookSimulator(environments, bundles, settings.hookErrors),
    telemetry,
    /** Rejects, with the fix, when no sandbox can start on this machine. */
    checkSandbox: () => disks.check(),
    /** Rejects while this process drains, its database does not answer or its disk is full. */
    checkReady: readiness(db, platform.blobs, () => runner.isDraining),
    /** Resolves once all that is stored would survive a power cut. Files are flushed before the rows that name them. */
    flush: store.flush,
    /** Begins what only a server does, such as adopting abandoned runs. */
    startBackgroundTasks() {
      if (!isReplica) reserveLogSpace(data.database);
      if (!isReplica) services.shellSocket.listen();
      // A purge must know of a server that has run nothing yet.
      ownership.announce().catch(() => {});
      tasks.every(60_000, "expiring environments", () => services.environmentResources.expire());
      recovery.takeFromQueue();
      tasks.every(1000, "adopting runs", () => recovery.adoptAbandoned());
      scheduler.start(jobs, tasks);
      new WebhookSender(store, egress.fetch, log).start(jobs, tasks);
      tasks.every(60_000, "expiring runs", () => history.expire());
    },
    /** Gives the runs under way this long, and then stops them. Their results can still be read until `close`. */
    drain,
  };
}
