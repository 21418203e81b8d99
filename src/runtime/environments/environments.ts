import { readFile } from "node:fs/promises";
import type { Readable } from "node:stream";
import type { BundleFile } from "../../bundle/bundle.ts";
import type { LocalFile } from "../../bundle/local-file.ts";
import type { ArchiveEntry } from "../../bundle/local-files.ts";
import type { EnvironmentConfig, EnvironmentRef, Network } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { Lease, SandboxPool, Visit } from "../../disks/disks.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Blueprint } from "../../store/agent-store.ts";
import type { EnvironmentRecord, EnvironmentStore } from "../../store/environment-store.ts";
import type { Store } from "../../store/store.ts";
import type { Bundles } from "../agents/bundles.ts";
import { checkReuse } from "./check-reuse.ts";
import { Builder } from "./builder.ts";
import { BASE_PREFIX, Disks, newId } from "./loose-disks.ts";
import { Records } from "./records.ts";
import { type OpenEnvironment, type OpenOptions, Turns } from "./open-environment.ts";
import type { Networks } from "../access/networks.ts";
import { placeFiles } from "./place-files.ts";
import { agentFilesIn } from "../agents/sandbox-agent-files.ts";
import type { RemoteLayers } from "../sources/remote-layers.ts";

export type { OpenEnvironment } from "./open-environment.ts";

export class Environments {
  readonly disks: Disks;
  private readonly store: EnvironmentStore;
  private readonly builder: Builder;
  private readonly records: Records;
  private readonly turns: Turns;

  constructor(
    store: Store,
    private readonly bundles: Bundles,
    private readonly pool: SandboxPool,
    private readonly networks: Networks,
    remote: RemoteLayers,
  ) {
    this.store = store.environments;
    this.records = new Records(this.store);
    this.turns = new Turns(this.records, this.store, pool, networks);
    this.disks = new Disks(store, pool);
    this.builder = new Builder(bundles, this.disks, networks, remote);
  }

  /** Even one that has expired. */
  find(project: string, id: string): Promise<EnvironmentRecord> {
    return this.records.find(project, id);
  }

  get(project: string, id: string): Promise<EnvironmentRecord> {
    return this.records.get(project, id);
  }

  isOpen(id: string): boolean {
    return this.turns.sandboxOf(id) !== undefined;
  }

  /** A copy that shares the original's layers and bundle. It waits for the original's turn. */
  async fork(project: string, from: string, network?: Network): Promise<EnvironmentRecord> {
    await this.networks.check(project, { network });
    await this.requireSeeded(await this.records.inUse(project, from));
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

    checkReuse(config);
    await this.networks.check(project, config);
    return this.records.inUse(project, config.environment_id);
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
  open(environment: { project: string; id: string }, options?: OpenOptions): Promise<OpenEnvironment> {
    return this.turns.open(environment, options);
  }

  /** For reading files. It does not wait for a turn that this process has, and it disturbs nothing that runs. */
  async visit(project: string, id: string): Promise<Visit> {
    const environment = await this.records.inUse(project, id);
    await this.requireSeeded(environment);
    return this.pool.visit(environment.id);
  }

  /** Resolves once the inline sources are on the disk. */
  async requireSeeded(environment: EnvironmentRecord): Promise<void> {
    if (!environment.seeded) await (this.turns.sandboxOf(environment.id) ?? this.use(environment, async () => {}));
  }

  /**
   * Brings an environment in step with an agent's folder on this machine, and adds the inputs. Only what has changed
   * here since the last time is touched, so that what the agent wrote stays. From then on it never expires.
   */
  async install(environment: EnvironmentRecord, folder: LocalFile[], inputs: ArchiveEntry[]): Promise<void> {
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
      await this.store.update(id, { bundleDigest, installed, kept: true });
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
      await this.turns.seed(environment, lease.sandbox);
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
    const environment = await this.records.inUse(project, id);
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

  private async keep(environment: EnvironmentRecord): Promise<EnvironmentRecord> {
    await this.store.insert(environment);
    return environment;
  }
}

function readable(file: LocalFile): BundleFile {
  return { ...file, read: () => readFile(file.source) };
}

function configOf(ref: EnvironmentRef): EnvironmentConfig {
  if (typeof ref !== "string") return ref;
  return ref === "remote" ? {} : { environment_id: ref };
}
