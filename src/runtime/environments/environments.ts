import { EventEmitter, once } from "node:events";
import { readFile } from "node:fs/promises";
import type { Readable } from "node:stream";
import type { BundleFile } from "../../bundle/bundle.ts";
import type { LocalFile } from "../../bundle/local-file.ts";
import type { ArchiveEntry } from "../../bundle/local-files.ts";
import type { Disks, Visit } from "../../disks/disks.ts";
import type { Lease } from "../../disks/lease.ts";
import type { WaitOptions } from "../../disks/leases.ts";
import type { EnvironmentConfig, EnvironmentRef, Network } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Blueprint } from "../../store/agent-store.ts";
import type { EnvironmentRecord, EnvironmentStore } from "../../store/environment-store.ts";
import type { Store } from "../../store/store.ts";
import type { Networks } from "../access/networks.ts";
import type { Bundles } from "../agents/bundles.ts";
import { agentFilesIn } from "../agents/sandbox-agent-files.ts";
import type { RemoteLayers } from "../sources/remote-layers.ts";
import { targetPath } from "../sources/target.ts";
import { Builder } from "./builder.ts";
import { checkReuse } from "./check-reuse.ts";
import { tarOfSnapshot } from "./files/download.ts";
import { inherited, installedAt, planInstall } from "./installed-files.ts";
import { BASE_PREFIX, LooseDisks, newId } from "./loose-disks.ts";
import { OpenEnvironment, type OpenOptions } from "./open-environment.ts";
import { placeFiles } from "./place-files.ts";
import { Records } from "./records.ts";

export class Environments {
  readonly loose: LooseDisks;
  /** `opened ID` comes with the `OpenEnvironment`, and `wanted ID` when somebody asks for a turn. */
  readonly events = new EventEmitter().setMaxListeners(0);
  private readonly store: EnvironmentStore;
  private readonly checkpoints: Store["checkpoints"];
  private readonly builder: Builder;
  private readonly records: Records;
  private readonly opened = new Map<string, OpenEnvironment>();

  constructor(
    store: Store,
    private readonly bundles: Bundles,
    readonly disks: Disks,
    private readonly networks: Networks,
    remote: RemoteLayers,
  ) {
    this.store = store.environments;
    this.checkpoints = store.checkpoints;
    this.records = new Records(this.store);
    this.loose = new LooseDisks(store, disks);
    this.builder = new Builder(bundles, this.loose, networks, remote);
  }

  /** Even one that has expired. */
  find(project: string, id: string): Promise<EnvironmentRecord> {
    return this.records.find(project, id);
  }

  get(project: string, id: string): Promise<EnvironmentRecord> {
    return this.records.get(project, id);
  }

  isOpen(id: string): boolean {
    return this.opened.has(id);
  }

  /** Whoever has the present turn in this process, or the next. */
  async whenOpen(id: string, signal: AbortSignal): Promise<OpenEnvironment> {
    return this.opened.get(id) ?? (await once(this.events, `opened ${id}`, { signal }))[0];
  }

  /** A copy that shares the original's files and bundle. It waits for the original's lease, unless it is of the `past`. */
  async fork(
    project: string,
    from: string,
    options: { network?: Network; past?: { snapshot: string; position: number } } = {},
  ): Promise<EnvironmentRecord> {
    const { network, past } = options;
    await this.networks.check(project, { network });
    const original = await this.records.inUse(project, from);
    await this.requireSeeded(original);
    const id = newId();
    const source = past ? { disk: original.id, snapshot: past.snapshot } : [original.id];
    await this.loose.create({ project, id }, source, null, { isFork: true });
    const { config, bundleDigest, installed, aliased, kept } = await this.get(project, from);
    const now = Date.now();
    const same = { project, id, createdAt: now, updatedAt: now, usedAt: now, bundleDigest, aliased, seeded: true };
    const own = { installed: inherited(past ? installedAt(installed, past.position) : installed), kept: past && kept };
    return this.keep({ ...same, ...own, config: { ...config, network: network ?? config.network } });
  }

  async delete(project: string, given: string): Promise<void> {
    const { id } = await this.find(project, given);
    if (!this.isOpen(id)) await this.loose.discard({ project, id }, () => this.store.delete(id));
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
  releaseHold(project: string, id: string, holder: string): Promise<void> {
    return this.store.releaseHold(project, id.replace(/^environments\//, ""), holder);
  }

  /** The environment that a request asks for: one that exists, or a new one on top of the agent's base. */
  async resolve(project: string, ref: EnvironmentRef = "remote", base?: Blueprint): Promise<EnvironmentRecord> {
    await this.disks.check();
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
    const bundleDigest = await this.use(environment, async ({ sandbox, record }) =>
      this.bundles.saveWritten(project, await agentFilesIn(await sandbox), record.bundleDigest),
    );
    const disk = BASE_PREFIX + newId();
    await this.loose.create({ project, id: disk }, [environment.id]);
    return { disk, config: { ...environment.config, sources: undefined }, bundleDigest };
  }

  async discardBase({ disk }: Blueprint): Promise<void> {
    if (disk) await this.disks.remove(disk);
  }

  /** Waits for the environment's lease, and then for `admit`. It starts the sandbox, but does not wait for that. */
  async open(
    { project, id }: { project: string; id: string },
    options: OpenOptions & WaitOptions & { admit?(): Promise<void>; isSpare?: boolean } = {},
  ): Promise<OpenEnvironment> {
    const leasing = this.disks.lease(id, options);
    // Only now, so that those who step aside queue up behind this one.
    if (!options.isSpare) this.events.emit(`wanted ${id}`);
    const lease = await leasing.catch(async (error: unknown) => {
      // That it has expired, or was deleted, says more than that its disk is missing.
      await this.get(project, id);
      throw error;
    });
    try {
      await options.admit?.();
      await lease.start();
      const record = await this.records.inUse(project, id);
      if (options.network) {
        record.config.network = options.network;
        await this.store.update(id, { config: record.config });
      }
      return this.adopt(record, lease, options);
    } catch (error) {
      void lease.release();
      throw error;
    }
  }

  /** Does some work in an open environment, once its sources are in place. */
  async use<T>(
    environment: { project: string; id: string },
    work: (open: OpenEnvironment) => Promise<T>,
    options?: WaitOptions,
  ): Promise<T> {
    const open = await this.open(environment, options);
    try {
      await open.sandbox;
      return await work(open);
    } finally {
      await open.release();
    }
  }

  /** For reading files. It does not wait for a turn that this process has, and it disturbs nothing that runs. */
  async visit(project: string, id: string, options?: WaitOptions): Promise<Visit> {
    const environment = await this.records.inUse(project, id);
    await this.requireSeeded(environment);
    return this.disks.visit(environment.id, options);
  }

  /** Resolves once the inline sources are on the disk. */
  async requireSeeded(environment: EnvironmentRecord): Promise<void> {
    if (!environment.seeded) await (this.opened.get(environment.id)?.sandbox ?? this.use(environment, async () => {}));
  }

  /**
   * Brings an environment in step with an agent's folder on this machine, and adds the inputs. Only what has changed
   * here since the last time is touched, so that what the agent wrote stays. From then on it never expires.
   */
  async install(environment: EnvironmentRecord, folder: LocalFile[], inputs: ArchiveEntry[]): Promise<void> {
    await this.use(environment, async (open) => {
      const { id, project, installed: before, bundleDigest: earlier } = open.record;
      const { installed, changed, removed } = planInstall(
        before,
        folder,
        (await this.checkpoints.latest(id))?.position,
      );
      const bundleDigest = await this.bundles.save(project, folder.map(readable), { earlier, removed });
      await open.transaction(async (sandbox) => {
        // The agent may have deleted one already.
        for (const path of removed) await sandbox.remove(path).catch(() => {});
        await placeFiles(sandbox, [...changed, ...inputs]);
        return { bundleDigest, installed, kept: true };
      });
    });
  }

  /** Works in a new environment that is never stored, and whose disk is then removed. */
  async throwaway<T>(
    project: string,
    { base, config: asked = {}, files = [] }: { base?: Blueprint; config?: EnvironmentConfig; files?: LocalFile[] },
    work: (environment: EnvironmentRecord, sandbox: Sandbox, fetch: Fetch) => Promise<T>,
  ): Promise<T> {
    await this.disks.check();
    const environment = await this.builder.build(project, asked, base);
    try {
      const bundleDigest = await this.bundles.save(project, files.map(readable), { earlier: environment.bundleDigest });
      return await this.disks.withLease(environment.id, async (lease) => {
        await lease.start();
        const open = this.adopt(environment, lease);
        try {
          await placeFiles(await open.sandbox, files);
          return await work({ ...environment, bundleDigest }, lease.sandbox, open.fetch);
        } finally {
          await lease.copy.discard();
          await open.release().catch(() => {});
        }
      });
    } finally {
      await this.loose.discard(environment);
    }
  }

  /** A tar of what differs from the base image, or from the snapshot `since`. Read or destroy it. */
  async download(project: string, id: string, since?: string): Promise<Readable> {
    const environment = await this.records.inUse(project, id);
    await this.requireSeeded(environment);
    const { snapshot, release } = await this.disks.pin(environment.id);
    const { config, aliased = [] } = environment;
    const placed = since === undefined ? [...(config.sources ?? []).map(targetPath), ...aliased] : [];
    return tarOfSnapshot(this.disks.snapshots, snapshot, { since, placed }).once("close", release);
  }

  private adopt(record: EnvironmentRecord, lease: Lease, { onDecision }: OpenOptions = {}): OpenEnvironment {
    const parts = { store: this.store, networks: this.networks, onRelease: () => this.opened.delete(record.id) };
    const open = new OpenEnvironment(record, lease, parts, onDecision);
    this.opened.set(record.id, open);
    this.events.emit(`opened ${record.id}`, open);
    return open;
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
