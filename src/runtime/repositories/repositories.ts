import type { Disks } from "../../disks/disks.ts";
import type { EnvironmentRef } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import { pathOfText } from "../../protocol/file-state.ts";
import { sha256 } from "../../protocol/sha256.ts";
import { baselineOf } from "../../snapshots/baseline.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { CacheKey } from "../../store/source-cache-store.ts";
import type { Bundles } from "../agents/bundles.ts";
import type { Environments } from "../environments/environments.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import type { Layer, LayerCache, Scratch } from "../sources/layer-cache.ts";
import { catchUp } from "./catch-up.ts";
import { type Delivery, deliver, type Manifest, readManifest, type WorkingTree } from "./supply.ts";
import type { Work } from "./work.ts";

/** A kept copy of a tree is made anew once more than this many of its files are out of date. */
const MAX_STALE_FILES = 2000;

/** Hands clients' repositories to environments, and takes the agent's work back out. */
export class Repositories {
  private readonly disks: Disks;

  constructor(
    private readonly environments: Environments,
    private readonly bundles: Bundles,
    private readonly cache: LayerCache,
  ) {
    this.disks = environments.disks;
  }

  /** Makes an environment with a tree. It starts as a fork of the copy that was kept last time, and gets what has changed. */
  async create(project: string, ref: EnvironmentRef | undefined, tree: WorkingTree): Promise<EnvironmentRecord> {
    await this.disks.check();
    const key: CacheKey = { project, content: sha256(JSON.stringify([tree.origin, tree.path])), access: "tree" };
    const environment = await this.cache.withScratch(project, async (scratch) => {
      const disk = tree.isLasting ? await this.keptCopy(key, scratch, tree) : undefined;
      const bundleDigest = await this.bundles.save(project, []);
      return this.environments.resolve(project, ref, { disk, config: {}, bundleDigest });
    });
    try {
      const { changed, removed } = await this.environments.use(environment, (open) => this.supplyUnused(open, tree));
      if (changed.size + removed.length > MAX_STALE_FILES) await this.cache.forget(key);
      return environment;
    } catch (error) {
      await this.environments.delete(project, environment.id).catch(() => {});
      throw error;
    }
  }

  /**
   * Brings in what the client has changed since the last time, or just what `changes` gives. The agent's work stays, but
   * for the paths that it resolves with.
   */
  update(
    environment: EnvironmentRecord,
    tree: WorkingTree,
    changes = (known: Manifest): Delivery => tree.since(known),
  ): Promise<string[]> {
    const { snapshots } = this.disks;
    return this.environments.use(environment, async (open) => {
      if (open.record.config.repositoryOrigin !== tree.origin) {
        const fix = "Leave out --continue to start one that does.";
        throw new BerthError("failed_precondition", `This conversation does not work on this repository. ${fix}`);
      }
      // A clone is made anew each time, and the user cannot have changed it.
      if (!tree.isLasting) return [];
      const head = await open.lease.checkpoint();
      const baseline = await baselineOf(snapshots, head);
      if (baseline === undefined) return this.supplyUnused(open, tree).then(() => []);
      const known = await readManifest(snapshots, baseline, tree.path);
      // The agent may have deleted the history.
      const hasHistory = (await snapshots.find(head, pathOfText(`${tree.path}/.git/HEAD`)))?.type === "file";
      const delivery = changes(hasHistory ? known : { ...known, clones: {} });
      const release = await snapshots.pin(head);
      return catchUp(snapshots, open, { repository: tree.path, baseline, head }, delivery).finally(release);
    });
  }

  /** `path` says which repository, if the environment has several. */
  async work(project: string, id: string, path?: string): Promise<Work> {
    const { openWork } = await import("./work.ts");
    return openWork(this.disks, this.cache, await this.environments.get(project, id), path);
  }

  /** History that the user has removed, such as a secret that was amended away, must not live on in the copy. */
  private async keptCopy(key: CacheKey, scratch: Scratch, tree: WorkingTree): Promise<string> {
    const kept = await this.cache.fork(key, scratch);
    if (kept) {
      const { snapshot, release } = await this.disks.pin(kept.disk);
      if (tree.hasHistoryOf(await readManifest(this.disks.snapshots, snapshot, tree.path).finally(release)))
        return kept.disk;
      await this.cache.forget(key);
    }
    return (await this.cache.obtain(key, scratch, async () => this.copyTracked(await scratch.create(), tree))).disk;
  }

  /** Untracked files stay out of the copy, since they may be ignored by the time that it is used again. */
  private copyTracked(disk: string, tree: WorkingTree): Promise<Layer & { bytes: number }> {
    return this.disks.withLease(disk, async (lease) => {
      await lease.start();
      await deliver(lease.sandbox, tree.path, tree.since({ files: {}, clones: {} }, { trackedOnly: true }), true);
      const { room } = await this.disks.snapshots.totals(await lease.checkpoint({ endsTurn: true }));
      return { disk, bytes: room, agentFiles: [] };
    });
  }

  /** No agent has run here yet. The environment gets its baseline when the first one starts. */
  private async supplyUnused(open: OpenEnvironment, tree: WorkingTree): Promise<Delivery> {
    const known = await readManifest(this.disks.snapshots, await open.lease.checkpoint(), tree.path);
    const delivery = tree.since(known);
    await open.transaction(async (sandbox) => {
      await deliver(sandbox, tree.path, delivery, known.origin === undefined);
      return { config: { ...open.record.config, repository: tree.path, repositoryOrigin: tree.origin } };
    });
    return delivery;
  }
}
