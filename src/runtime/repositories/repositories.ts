import { posix } from "node:path";
import { Readable } from "node:stream";
import type { Disks } from "../../disks/disks.ts";
import { withNotices } from "../../disks/notices.ts";
import type { EnvironmentRef } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import { pathOfText } from "../../protocol/file-state.ts";
import { sha256 } from "../../protocol/sha256.ts";
import { baselineOf, setBaseline } from "../../snapshots/baseline.ts";
import type { Draft } from "../../snapshots/draft.ts";
import { ABSENT, looksSame } from "../../snapshots/entry.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { CacheKey } from "../../store/source-cache-store.ts";
import type { Bundles } from "../agents/bundles.ts";
import type { Environments } from "../environments/environments.ts";
import { ALIASES, isAtOrBelow } from "../environments/files/aliased-paths.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import type { LayerCache } from "../sources/layer-cache.ts";
import { type Commits, packCommits } from "./commits.ts";
import { type Edit, editsBetween } from "./edits.ts";
import { repositoriesOf } from "./paths.ts";
import { SnapshotRepository } from "./snapshot-repository.ts";
import { type Delivery, deliver, isEmpty, MANIFEST, readManifest, type WorkingTree } from "./supply.ts";

/** A kept copy of a tree is made anew once more than this many of its files are out of date. */
const MAX_STALE_FILES = 2000;
const MAX_TOLD = 20;

/** What an agent has changed in a repository since a client supplied it. It stays readable until `release`. */
export interface Work {
  edits: Edit[];
  patch(): Readable;
  /** Takes the commits to `use`, which must have read the pack when it resolves. */
  withCommits<T>(message: string, use: (commits: Commits) => Promise<T>): Promise<T>;
  release(): Promise<void>;
}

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
    const key: CacheKey = {
      project,
      content: sha256(JSON.stringify([tree.origin, tree.path])),
      access: "working tree",
    };
    const environment = await this.cache.withScratch(project, async (scratch) => {
      const build = async () => this.copyTracked(await scratch.create(), tree);
      const { disk } = tree.isLasting ? await this.cache.obtain(key, scratch, build) : { disk: undefined };
      return this.environments.resolve(project, ref, {
        disk,
        config: {},
        bundleDigest: await this.bundles.save(project, []),
      });
    });
    try {
      const { changed, removed } = await this.environments.use(environment, (open) => this.supply(open, tree));
      if (changed.length + removed.length > MAX_STALE_FILES) await this.cache.forget(key);
      return environment;
    } catch (error) {
      await this.environments.delete(project, environment.id).catch(() => {});
      throw error;
    }
  }

  /** What the client has changed since the last time replaces the sandbox's version. The agent's other work stays. */
  async update(environment: EnvironmentRecord, tree: WorkingTree): Promise<{ replaced: string[] }> {
    return this.environments.use(environment, async (open) => {
      const { snapshots } = this.disks;
      const before = await open.lease.checkpoint();
      const baseline = (await baselineOf(snapshots, before)) ?? before;
      if ((await readManifest(snapshots, baseline, tree.path)).origin !== tree.origin) {
        const message =
          "This conversation did not start with this repository. Leave out --continue to start one that does.";
        throw new BerthError("failed_precondition", message);
      }
      // A clone is made anew each time, and the user cannot have changed it.
      if (!tree.isLasting) return { replaced: [] };
      const release = await snapshots.pin(before);
      try {
        const { changed, removed } = await this.supply(open, tree);
        const [differing, replaced]: [string[], string[]] = [[], []];
        for (const path of [...changed, ...removed]) {
          const find = async (snapshot: string) =>
            (await snapshots.find(snapshot, pathOfText(`${tree.path}/${path}`))) ?? ABSENT;
          const old = await find(before);
          if (looksSame(old, await find(open.lease.copy.disk.state.head))) continue;
          differing.push(path);
          if (!looksSame(old, await find(baseline))) replaced.push(path);
        }
        const notice = `The user has changed ${differing.length} files in ${tree.path}, among them ${JSON.stringify(differing.slice(0, MAX_TOLD))}.`;
        if (differing.length > 0) await open.lease.copy.disk.save((state) => ({ notices: withNotices(state, notice) }));
        return { replaced };
      } finally {
        await release();
      }
    });
  }

  /** `path` says which repository, if the environment has several. */
  async work(project: string, id: string, path?: string): Promise<Work> {
    const { snapshots } = this.disks;
    const environment = await this.environments.get(project, id);
    const repository = choose(repositoriesOf(environment.config), path);
    const { snapshot: head, release } = await this.disks.pin(environment.id);
    try {
      const baseline = (await baselineOf(snapshots, head)) ?? head;
      const top = await this.realPath(baseline, repository);
      const edits = await editsBetween(snapshots, baseline, head, top);
      const hash = await new SnapshotRepository(snapshots, baseline, top).hashOf();
      const { patchOf } = await import("./patch.ts");
      return {
        edits,
        release,
        patch: () => Readable.from(patchOf(edits, hash), { objectMode: false }),
        withCommits: (message, use) =>
          this.cache.withScratch(project, async (scratch) => {
            const known = (await readManifest(snapshots, baseline, repository)).clones["."]?.tips ?? [];
            return this.disks.withLease(await scratch.create([environment.id]), async (lease) => {
              await lease.start();
              return use(await packCommits(lease.sandbox, repository, { edits, known, message }));
            });
          }),
      };
    } catch (error) {
      await release();
      throw error;
    }
  }

  /** Untracked files stay out of the copy, since they may be ignored by the time that it is used again. */
  private copyTracked(disk: string, tree: WorkingTree): Promise<{ disk: string; bytes: number; agentFiles: [] }> {
    return this.disks.withLease(disk, async (lease) => {
      await lease.start();
      await deliver(lease.sandbox, tree.path, tree.since({ files: {}, clones: {} }, { trackedOnly: true }), true);
      const { room } = await this.disks.snapshots.totals(await lease.checkpoint({ endsTurn: true }));
      return { disk, bytes: room, agentFiles: [] };
    });
  }

  private async supply(open: OpenEnvironment, tree: WorkingTree): Promise<Delivery> {
    const { snapshots } = this.disks;
    const head = await open.lease.checkpoint();
    const baseline = await baselineOf(snapshots, head);
    const known = await readManifest(snapshots, baseline ?? head, tree.path);
    // The agent may have deleted the history.
    const hasHistory = (await snapshots.find(head, pathOfText(`${tree.path}/.git/HEAD`)))?.type === "file";
    const delivery = tree.since(hasHistory ? known : { ...known, clones: {} });
    const paths = [...delivery.changed, ...delivery.removed, MANIFEST].map((path) =>
      pathOfText(`${tree.path}/${path}`),
    );
    const amend = (draft: Draft): Promise<void> =>
      snapshots.draft(baseline ?? head, async (next) => {
        for (const path of paths) await next.set(path, await draft.find(path));
        await setBaseline(draft, await next.finish());
        await draft.finish();
      });
    await open.transaction(
      async (sandbox) => {
        if (!isEmpty(delivery)) await deliver(sandbox, tree.path, delivery, known.origin === undefined);
        return { config: { ...open.record.config, repository: tree.path } };
      },
      // A new environment gets its baseline when its first run starts.
      baseline === undefined ? {} : { amend },
    );
    return delivery;
  }

  private async realPath(snapshot: string, path: string): Promise<string> {
    for (const [link, real] of ALIASES) {
      const isLinked = isAtOrBelow(path, link) && (await this.disks.snapshots.find(snapshot, link))?.type === "link";
      if (isLinked) return pathOfText(real + path.slice(link.length));
    }
    return pathOfText(path);
  }
}

function choose(repositories: string[], path: string | undefined): string {
  const chosen = repositories.filter((each) => path === undefined || each === posix.resolve("/", path));
  if (chosen[0] && chosen.length === 1) return chosen[0];
  const message = repositories[0]
    ? `Name one of the environment's repositories: ${repositories.join(", ")}.`
    : "The environment has no repository. Start one with --repo, or with a repository source.";
  throw new BerthError("invalid_request", message);
}
