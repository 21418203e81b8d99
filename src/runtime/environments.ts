import { readFile } from "node:fs/promises";
import type { Readable } from "node:stream";
import type { BundleFile } from "../bundle/bundle.ts";
import type { LocalFile } from "../bundle/local-file.ts";
import type { EnvironmentConfig, EnvironmentRef, Network } from "../protocol/environment.ts";
import { BerthError } from "../protocol/errors.ts";
import type { EgressDecision } from "../protocol/events.ts";
import type { Fetch } from "../protocol/fetch.ts";
import type { Lease, SandboxPool, Visit } from "../sandbox/pool.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Blueprint } from "../store/agent-store.ts";
import type { EnvironmentRecord, EnvironmentStore } from "../store/environment-store.ts";
import type { Store } from "../store/store.ts";
import type { Bundles } from "./bundles.ts";
import { Builder } from "./environments/builder.ts";
import { BASE_PREFIX, Disks, newId } from "./environments/disks.ts";
import type { Networks } from "./networks.ts";
import { placeFiles } from "./place-files.ts";
import { agentFilesIn } from "./sandbox-agent-files.ts";
import { inlineFiles } from "./sources/inline.ts";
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

/** An environment that is open counts as used this often, for the sake of other processes' expiry. */
const KEEP_ALIVE_MS = 60_000;

export class Environments {
  readonly disks: Disks;
  private readonly store: EnvironmentStore;
  private readonly builder: Builder;
  /** The sandbox of each environment whose turn is this process's. */
  private readonly opened = new Map<string, Promise<Sandbox>>();

  constructor(
    store: Store,
    private readonly bundles: Bundles,
    private readonly pool: SandboxPool,
    private readonly networks: Networks,
    remote: RemoteLayers,
  ) {
    this.store = store.environments;
    this.disks = new Disks(store, pool);
    this.builder = new Builder(bundles, this.disks, networks, remote);
  }

  /** Even one that has expired. */
  async find(project: string, id: string): Promise<EnvironmentRecord> {
    const environment = await this.store.find(project, id.replace(/^environments\//, ""));
    if (environment) return environment;
    throw new BerthError("not_found", `There is no environment "${id}". Send "remote" to start a new one.`);
  }

  async get(project: string, id: string): Promise<EnvironmentRecord> {
    const environment = await this.find(project, id);
    if (!environment.expiredAt) return environment;
    const day = new Date(environment.expiredAt).toISOString().slice(0, 10);
    const fix = 'Send "remote" to start a new one. BERTH_ENVIRONMENT_DAYS sets how long idle ones are kept.';
    throw new BerthError("not_found", `The environment "${id}" expired on ${day}, and its files are gone. ${fix}`);
  }

  isOpen(id: string): boolean {
    return this.opened.has(id);
  }

  /** A copy that shares the original's layers and bundle. It waits for the original's turn. */
  async fork(project: string, from: string, network?: Network): Promise<EnvironmentRecord> {
    await this.networks.check(project, { network });
    await this.requireSeeded(await this.inUse(project, from));
    const id = newId();
    await this.disks.create({ project, id }, [(await this.get(project, from)).id]);
    const { config, bundleDigest, installed } = await this.get(project, from);
    const now = Date.now();
    const times = { createdAt: now, updatedAt: now, usedAt: now };
    const own = { ...config, network: network ?? config.network };
    return this.keep({ project, id, ...times, config: own, bundleDigest, seeded: true, installed });
  }

  async delete(project: string, given: string): Promise<void> {
    const { id } = await this.find(project, given);
    if (!this.isOpen(id)) await this.disks.discard({ project, id }, () => this.store.delete(id));
    if (!(await this.store.find(project, id))) return;
    const holders = await this.store.holders(id);
    const cause = holders.length
      ? `is held by ${holders.join(" and ")}. Delete that first`
      : "has a run, shell or upload in progress. Wait for it, or cancel it";
    throw new BerthError("failed_precondition", `The environment "${id}" ${cause}.`);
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
    if (!config.environment_id) return this.keep(await this.builder.build(project, config, base));

    if (config.sources?.length || config.env) {
      throw new BerthError(
        "invalid_request",
        '"sources" and "env" cannot change once an environment exists. Leave them out, or leave out "environment_id".',
      );
    }
    await this.networks.check(project, config);
    return this.inUse(project, config.environment_id);
  }

  /** A saved agent's base. An environment that exists is frozen as it is now, with the instructions written in it. */
  async base(project: string, ref: EnvironmentRef = "remote"): Promise<Blueprint> {
    if (typeof ref !== "string" || ref === "remote") return this.builder.blueprint(project, configOf(ref));

    const environment = await this.get(project, ref);
    const bundleDigest = await this.use(environment, async (sandbox, record) =>
      this.bundles.saveWritten(project, await agentFilesIn(sandbox), record.bundleDigest),
    );
    const disk = BASE_PREFIX + newId();
    await this.disks.create({ project, id: disk }, [environment.id]);
    return { disk, config: { ...environment.config, sources: undefined }, bundleDigest };
  }

  async discardBase({ disk }: Blueprint): Promise<void> {
    if (disk) await this.pool.remove(disk);
  }

  /** Waits for the environment's turn, and starts its sandbox without waiting for that. */
  async open({ project, id }: { project: string; id: string }, options: OpenOptions = {}): Promise<OpenEnvironment> {
    const lease = await this.pool.lease(id, options.signal).catch(async (error: unknown) => {
      // That it has expired, or was deleted, says more than that its disk is missing.
      await this.get(project, id);
      throw error;
    });
    try {
      const record = await this.inUse(project, id);
      if (options.network) {
        record.config.network = options.network;
        await this.store.update(id, { config: record.config });
      }
      const network = this.networks.open(project, record.config, options.onDecision);
      lease.connect(network.sandbox);
      const sandbox = this.seed(record, lease.sandbox).then(() => lease.sandbox);
      const settled = sandbox.catch(() => {});
      const touch = (): Promise<unknown> => this.store.touch(project, id, { isChanged: true }).catch(() => {});
      const keepAlive = setInterval(touch, KEEP_ALIVE_MS).unref();
      this.opened.set(id, sandbox);
      let released: Promise<void> | undefined;
      const end = async (stop?: boolean): Promise<void> => {
        await settled;
        clearInterval(keepAlive);
        network.close();
        if (stop) await lease.stop();
        await touch();
        this.opened.delete(id);
        lease.release();
      };
      const release: OpenEnvironment["release"] = (how) => (released ??= end(how?.stop));
      return { record, sandbox, fetch: network.fetch, notices: lease.notices, release };
    } catch (error) {
      lease.release();
      throw error;
    }
  }

  /** For reading files. It does not wait for a turn that this process has, and it disturbs nothing that runs. */
  async visit(project: string, id: string): Promise<Visit> {
    const environment = await this.inUse(project, id);
    await this.requireSeeded(environment);
    return this.pool.visit(environment.id);
  }

  /** Resolves once the inline sources are on the disk. */
  async requireSeeded(environment: EnvironmentRecord): Promise<void> {
    if (!environment.seeded) await (this.opened.get(environment.id) ?? this.use(environment, async () => {}));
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
    const environment = await this.builder.build(project, asked, base);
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
      await this.disks.discard(environment);
    }
  }

  /** Marks the present state, for a snapshot of what is written after it. */
  checkpoint(environment: EnvironmentRecord): Promise<string> {
    return this.pool.checkpoint(environment.id);
  }

  /** A tar of what differs from the base image, or from a checkpoint. */
  async snapshot(project: string, id: string, since?: string): Promise<Readable> {
    const environment = await this.inUse(project, id);
    await this.requireSeeded(environment);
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

  /** Like `get`, and its idle time starts anew. */
  private async inUse(project: string, id: string): Promise<EnvironmentRecord> {
    await this.store.touch(project, id.replace(/^environments\//, ""));
    return this.get(project, id);
  }

  private async keep(environment: EnvironmentRecord): Promise<EnvironmentRecord> {
    await this.store.insert(environment);
    return environment;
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
