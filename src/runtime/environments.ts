import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { Readable } from "node:stream";
import type { BundleFile } from "../bundle/bundle.ts";
import type { LocalFile } from "../bundle/local-file.ts";
import {
  type EnvironmentConfig,
  type EnvironmentRef,
  type Network,
  type Source,
  variablesOf,
} from "../protocol/environment.ts";
import { BerthError } from "../protocol/errors.ts";
import type { EgressDecision } from "../protocol/events.ts";
import type { Fetch } from "../protocol/fetch.ts";
import type { Lease, SandboxPool } from "../sandbox/pool.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Blueprint } from "../store/agent-store.ts";
import type { EnvironmentRecord, EnvironmentStore, StoredConfig } from "../store/environment-store.ts";
import { type Bundles, reopen } from "./bundles.ts";
import type { Networks } from "./networks.ts";
import { placeFiles } from "./place-files.ts";
import { agentFilesIn } from "./sandbox-agent-files.ts";
import { checkSources } from "./sources/check.ts";
import { inlineFiles } from "./sources/inline.ts";
import type { Layer } from "./sources/layer-cache.ts";
import type { RemoteLayers } from "./sources/remote-layers.ts";

/** An environment whose turn is ours. */
export interface OpenEnvironment {
  /** As it is now, which may differ from when the wait for the turn began. */
  record: EnvironmentRecord;
  /** Resolves once the sources are in place. */
  sandbox: Promise<Sandbox>;
  /** Obeys the environment's rules, as the sandbox does. */
  fetch: Fetch;
  notices: string[];
  /** `stop` also ends every process in the sandbox. */
  release(options?: { stop: boolean }): Promise<void>;
}

interface OpenOptions {
  /** Replaces the environment's rules, from this turn on. */
  network?: Network;
  onDecision?: (decision: EgressDecision) => void;
  signal?: AbortSignal;
}

function newId(): string {
  return randomBytes(16).toString("hex");
}

export class Environments {
  constructor(
    private readonly store: EnvironmentStore,
    private readonly bundles: Bundles,
    private readonly pool: SandboxPool,
    private readonly networks: Networks,
    private readonly remote: RemoteLayers,
  ) {}

  async get(project: string, id: string): Promise<EnvironmentRecord> {
    const environment = await this.store.find(project, id.replace(/^environments\//, ""));
    if (environment) return environment;
    throw new BerthError("not_found", `There is no environment "${id}". Send "remote" to start a new one.`);
  }

  /** Keeps an environment from expiring or being deleted. `holder` is shown to users, as in `trigger "nightly"`. */
  async hold(project: string, id: string, holder: string): Promise<void> {
    const environment = await this.get(project, id);
    if (!(await this.store.hold(project, environment.id, holder))) await this.get(project, id);
  }

  /** Its idle time starts anew. Does nothing if there is no such hold. */
  letGo(project: string, id: string, holder: string): Promise<void> {
    return this.store.letGo(project, id.replace(/^environments\//, ""), holder);
  }

  /** The environment that a request asks for: one that exists, or a new one on top of the agent's base. */
  async resolve(project: string, ref: EnvironmentRef = "remote", base?: Blueprint): Promise<EnvironmentRecord> {
    await this.pool.check();
    const config = configOf(ref);
    if (!config.environment_id) return this.create(project, config, base);

    if (config.sources?.length || config.env) {
      throw new BerthError(
        "invalid_request",
        '"sources" and "env" cannot change once an environment exists. Leave them out, or leave out "environment_id".',
      );
    }
    await this.networks.check(project, config);
    return this.get(project, config.environment_id);
  }

  /** A saved agent's base. An environment that exists is frozen as it is now, with the instructions written in it. */
  async base(project: string, ref: EnvironmentRef = "remote"): Promise<Blueprint> {
    if (typeof ref !== "string" || ref === "remote") return this.blueprint(project, configOf(ref));

    const environment = await this.get(project, ref);
    const bundleDigest = await this.use(environment, async (sandbox, record) =>
      this.bundles.saveWritten(project, await agentFilesIn(sandbox), record.bundleDigest),
    );
    const disk = newId();
    await this.pool.create(disk, [environment.id]);
    return { disk, config: { ...environment.config, sources: undefined }, bundleDigest };
  }

  async discardBase({ disk }: Blueprint): Promise<void> {
    if (disk) await this.pool.remove(disk);
  }

  /** Waits for the environment's turn, and starts its sandbox without waiting for that. */
  async open({ project, id }: { project: string; id: string }, options: OpenOptions = {}): Promise<OpenEnvironment> {
    const lease = await this.pool.lease(id, options.signal);
    try {
      const record = await this.get(project, id);
      if (options.network) record.config.network = options.network;
      await this.store.update(id, { usedAt: Date.now(), config: options.network && record.config });
      const network = this.networks.open(project, record.config, options.onDecision);
      lease.connect(network.sandbox);
      const sandbox = this.seed(record, lease.sandbox).then(() => lease.sandbox);
      const settled = sandbox.catch(() => {});
      const release: OpenEnvironment["release"] = async (how) => {
        await settled;
        network.close();
        if (how?.stop) await lease.stop();
        lease.release();
      };
      return { record, sandbox, fetch: network.fetch, notices: lease.notices, release };
    } catch (error) {
      lease.release();
      throw error;
    }
  }

  /**
   * Brings an environment in step with an agent's folder on this machine, and adds the inputs. Only what has changed
   * here since the last time is touched, so that what the agent wrote stays.
   */
  async install(environment: EnvironmentRecord, folder: LocalFile[], inputs: LocalFile[]): Promise<void> {
    await this.use(environment, async (sandbox, { project, id, installed: before, bundleDigest: earlier }) => {
      const installed = Object.fromEntries(
        folder.map((file) => [file.path, `${file.size} ${file.modifiedMs} ${file.mode}`]),
      );
      const changed = folder.filter(({ path }) => installed[path] !== before[path]);
      const removed = Object.keys(before).filter((path) => !installed[path]);
      const bundleDigest = await this.bundles.save(project, folder.map(readable), { earlier, removed });
      // The agent may have deleted one already.
      for (const path of removed) await sandbox.remove(path).catch(() => {});
      await placeFiles(sandbox, [...changed, ...inputs]);
      await this.store.update(id, { bundleDigest, installed });
    });
  }

  /** Works in a new environment that is never stored, and whose disk is then removed. */
  async throwaway<T>(
    project: string,
    { base, config: asked = {}, files = [] }: { base?: Blueprint; config?: EnvironmentConfig; files?: LocalFile[] },
    work: (environment: EnvironmentRecord, sandbox: Sandbox, fetch: Fetch) => Promise<T>,
  ): Promise<T> {
    await this.pool.check();
    const environment = await this.build(project, asked, base);
    const { id, config, bundleDigest: earlier } = environment;
    const network = this.networks.open(project, config);
    let lease: Lease | undefined;
    try {
      const bundleDigest = await this.bundles.save(project, files.map(readable), { earlier });
      lease = await this.pool.lease(id);
      lease.connect(network.sandbox);
      await this.seed(environment, lease.sandbox);
      await placeFiles(lease.sandbox, files);
      return await work({ ...environment, bundleDigest }, lease.sandbox, network.fetch);
    } finally {
      network.close();
      lease?.release();
      await this.pool.remove(id);
    }
  }

  /** Marks the present state, for a snapshot of what is written after it. */
  checkpoint(environment: EnvironmentRecord): Promise<string> {
    return this.pool.checkpoint(environment.id);
  }

  /** A tar of what differs from the base image, or from a checkpoint. */
  async snapshot(project: string, id: string, since?: string): Promise<Readable> {
    const environment = await this.get(project, id);
    if (!environment.seeded) await this.use(environment, async () => {});
    return this.pool.snapshot(environment.id, { since });
  }

  private async use<T>(
    environment: EnvironmentRecord,
    work: (sandbox: Sandbox, record: EnvironmentRecord) => Promise<T>,
  ): Promise<T> {
    const open = await this.open(environment);
    try {
      return await work(await open.sandbox, open.record);
    } finally {
      await open.release();
    }
  }

  /** Holds nothing of the remote sources, so that each run gets their newest state. They are fetched to prove them. */
  private async blueprint(project: string, asked: EnvironmentConfig): Promise<Blueprint> {
    const config = await this.merged(project, asked);
    return this.remote.use(project, config, undefined, async (layers) => {
      if (layers.length > 0) await this.saveBundle(project, layers, config.sources);
      return { config, bundleDigest: await this.saveBundle(project, [], config.sources) };
    });
  }

  private async create(project: string, asked: EnvironmentConfig, base?: Blueprint): Promise<EnvironmentRecord> {
    const environment = await this.build(project, asked, base);
    await this.store.insert(environment);
    return environment;
  }

  private async build(project: string, asked: EnvironmentConfig, base?: Blueprint): Promise<EnvironmentRecord> {
    const config = await this.merged(project, asked, base);
    return this.remote.use(project, config, base, async (layers) => {
      // The base's bundle has its inline files already, but they must also win over the layers.
      const sources = layers.length > 0 ? config.sources : asked.sources;
      const now = Date.now();
      const environment = {
        project,
        id: newId(),
        createdAt: now,
        usedAt: now,
        config,
        bundleDigest: await this.saveBundle(project, layers, sources, base?.bundleDigest),
        seeded: !config.sources?.length,
        installed: {},
      };
      await this.pool.create(
        environment.id,
        [base, ...layers].flatMap((each) => each?.disk ?? []),
      );
      return environment;
    });
  }

  /** Checks what a request asks for, and lays it over the agent's base. */
  private async merged(project: string, asked: EnvironmentConfig, base?: Blueprint): Promise<StoredConfig> {
    const { sources = [], network, env } = asked;
    await this.networks.check(project, asked);
    checkSources(sources);
    return {
      sources: [...(base?.config.sources ?? []), ...sources],
      network: network ?? base?.config.network,
      env: env ? { ...variablesOf(base?.config.env), ...variablesOf(env) } : base?.config.env,
    };
  }

  /** In the order of the disk: the earlier bundle, the layers, then the inline sources. */
  private saveBundle(project: string, layers: Layer[], sources?: Source[], earlier?: string): Promise<string> {
    const inline = inlineFiles(sources).map(({ path, content }) => ({
      path,
      size: content.length,
      read: async () => content,
    }));
    const remote = layers.flatMap(({ agentFiles }) => agentFiles.map(reopen));
    return this.bundles.save(project, [...remote, ...inline], { earlier });
  }

  /** Done at first use, so that it overlaps the first model call, and done again if a crash cut it short. */
  private async seed(environment: EnvironmentRecord, sandbox: Sandbox): Promise<void> {
    if (environment.seeded) return;
    const files = inlineFiles(environment.config.sources).map((file) => ({
      ...file,
      modifiedMs: environment.createdAt,
    }));
    await placeFiles(sandbox, files);
    await this.store.update(environment.id, { seeded: true });
  }
}

function readable(file: LocalFile): BundleFile {
  return { ...file, read: () => readFile(file.source) };
}

function configOf(ref: EnvironmentRef): EnvironmentConfig {
  if (typeof ref !== "string") return ref;
  return ref === "remote" ? {} : { environment_id: ref };
}
