import { posix } from "node:path";
import { Readable } from "node:stream";
import type { Disks } from "../../disks/disks.ts";
import { BerthError } from "../../protocol/errors.ts";
import { pathOfText, textOfPath } from "../../protocol/file-state.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { baselineOf } from "../../snapshots/baseline.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import { ALIASES, isAtOrBelow } from "../environments/files/aliased-paths.ts";
import type { LayerCache } from "../sources/layer-cache.ts";
import { type Commits, findStrayWork, packCommits } from "./commits.ts";
import { type Edit, editsBetween } from "./edits.ts";
import { patchOf } from "./patch.ts";
import { repositoriesOf } from "./paths.ts";
import { SnapshotRepository } from "./snapshot-repository.ts";
import { readManifest } from "./supply.ts";

/** What an agent has changed in a repository since a client supplied it. It stays readable until `release`. */
export interface Work {
  edits: Edit[];
  patch(): Readable;
  /** Says, in sentences, why the edits may not be the work that the agent meant to hand back. */
  strayWork(): Promise<string[]>;
  /** Takes the commits to `use`, which must have read the pack when it resolves. */
  withCommits<T>(message: string, use: (commits: Commits) => Promise<T>): Promise<T>;
  release(): Promise<void>;
}

export async function openWork(
  disks: Disks,
  cache: LayerCache,
  environment: EnvironmentRecord,
  path?: string,
): Promise<Work> {
  const { snapshots } = disks;
  const repository = choose(repositoriesOf(environment.config), path);
  const inThrowaway = <T>(work: (sandbox: Sandbox) => Promise<T>): Promise<T> =>
    cache.withScratch(environment.project, async (scratch) =>
      disks.withLease(await scratch.create([environment.id]), (lease) => lease.start().then(() => work(lease.sandbox))),
    );
  const { snapshot: head, release } = await disks.pin(environment.id);
  try {
    const baseline = (await baselineOf(snapshots, head)) ?? head;
    const top = await realPath(snapshots, baseline, repository);
    const manifest =
      environment.config.repository === repository ? await readManifest(snapshots, baseline, repository) : undefined;
    const isSupplied = manifest && ((path: string) => Object.hasOwn(manifest.files, textOfPath(path)));
    const { edits, hasNewRefs } = await editsBetween(snapshots, { from: baseline, to: head, top, isSupplied });
    const hash = await new SnapshotRepository(snapshots, baseline, top).hashOf();
    const known = manifest?.clones["."];
    return {
      edits,
      release,
      patch: () => Readable.from(patchOf(edits, hash), { objectMode: false }),
      strayWork: async () => (hasNewRefs ? inThrowaway((sandbox) => findStrayWork(sandbox, repository, known)) : []),
      withCommits: (message, use) =>
        inThrowaway(async (sandbox) => use(await packCommits(sandbox, repository, { edits, known, message }))),
    };
  } catch (error) {
    await release();
    throw error;
  }
}

async function realPath(snapshots: Snapshots, snapshot: string, path: string): Promise<string> {
  for (const [link, real] of ALIASES) {
    const isLinked = isAtOrBelow(path, link) && (await snapshots.find(snapshot, link))?.type === "link";
    if (isLinked) return pathOfText(real + path.slice(link.length));
  }
  return pathOfText(path);
}

function choose(repositories: string[], path: string | undefined): string {
  const chosen = repositories.filter((each) => path === undefined || each === posix.resolve("/", path));
  if (chosen[0] && chosen.length === 1) return chosen[0];
  const message = repositories[0]
    ? `Name one of the environment's repositories: ${repositories.join(", ")}.`
    : "The environment has no repository. Start one with --repo, or with a repository source.";
  throw new BerthError("invalid_request", message);
}
