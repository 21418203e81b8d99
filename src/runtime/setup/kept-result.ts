import { createHash } from "node:crypto";
import type { Disks } from "../../disks/disks.ts";
import type { Lease } from "../../disks/lease.ts";
import { rulesOf, variablesOf } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import { pathOfText, textOfPath } from "../../protocol/file-state.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import type { StoredConfig } from "../../store/environment-store.ts";
import type { CacheKey } from "../../store/source-cache-store.ts";
import { isAtOrBelow } from "../environments/files/aliased-paths.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import type { Layer, LayerCache, Scratch } from "../sources/layer-cache.ts";
import { targetPath } from "../sources/target.ts";
import { type Job, MARKER, runScript } from "./script.ts";

const SUPPLIED_FOLDERS = ["/workspace", "/.agents", "/skills"];
const MAX_NAMED_FILES = 5;

export interface Workplace {
  disks: Disks;
  cache: LayerCache;
  environment: OpenEnvironment;
  tell(message: string): Promise<void>;
}

/** Gives a new environment what the script changes, and runs the script only if that is not kept yet. */
export async function addKeptResult(place: Workplace, job: Job): Promise<void> {
  const { disks, cache, environment, tell } = place;
  const { lease, record } = environment;
  const isSupplied = suppliedTest(record.config, job.repositories);
  // The script's sandbox may need this one's slot.
  await lease.stop();
  const key = await keyOf(disks.snapshots, environment, job, isSupplied);
  await cache.withScratch(record.project, async (scratch) => {
    let hasRun = false;
    const make = (): Promise<Layer & { bytes: number }> => {
      hasRun = true;
      return makeResult(place, job, scratch, isSupplied);
    };
    const onWait = (): void => void tell("Another run has the same setup under way. Waiting for it.").catch(() => {});
    const obtain = (): Promise<Layer> => cache.obtain(key, scratch, make);
    const { disk } =
      (await cache.fork(key, scratch)) ??
      (await disks.oneAtATime(`setup-${key.content}`, obtain, { signal: job.signal, onWait }));
    await disks.addChanges(lease, disk, isSupplied);
    if (!hasRun) await tell("The setup script's result was kept from an earlier run.");
  });
  await lease.start();
}

/** Files in these places differ from run to run. So they are not in the key, and they win over the script's. */
function suppliedTest({ sources = [] }: StoredConfig, repositories: string[]): (path: string) => boolean {
  const remote = sources.filter(({ type }) => type !== "inline").map(targetPath);
  const folders = [...SUPPLIED_FOLDERS, ...repositories, ...remote].map(pathOfText);
  return (path) => folders.some((folder) => isAtOrBelow(path, folder));
}

/** All other files count by their content, such as what a saved agent's base has installed. */
async function keyOf(
  snapshots: Snapshots,
  { record: { project, config }, lease }: OpenEnvironment,
  job: Job,
  isSupplied: (path: string) => boolean,
): Promise<CacheKey> {
  const { head, image } = lease.copy.disk.state;
  const files = createHash("sha256");
  for await (const [path, entry] of snapshots.entriesOutside(head, isSupplied)) {
    if (entry.type === "folder") continue;
    const content = entry.type === "link" ? entry.target : entry.chunks?.map(([hash, length]) => [hash, length]);
    files.update(JSON.stringify([path, entry.type, "mode" in entry && entry.mode, content]));
  }
  const remote = config.sources?.flatMap(({ type, source, target }) => (type === "inline" ? [] : [[source, target]]));
  return {
    project,
    content: sha256(
      JSON.stringify([
        "setup",
        job.hash,
        image,
        files.digest("hex"),
        job.repositories,
        config.repositoryOrigin,
        remote ?? [],
      ]),
    ),
    access: JSON.stringify([rulesOf(config.network), variablesOf(config.env)]),
  };
}

/** The script runs in a fork, so that neither a failure nor a crash leaves half of its work in the environment. */
async function makeResult(
  { disks, environment, tell }: Workplace,
  job: Job,
  scratch: Scratch,
  isSupplied: (path: string) => boolean,
): Promise<Layer & { bytes: number }> {
  await tell("Running the setup script. Its result will be kept for later runs.");
  const disk = await scratch.create([environment.lease]);
  const work = async (lease: Lease): Promise<Layer & { bytes: number }> => {
    await lease.start();
    lease.connect(environment.network.sandbox);
    await runScript(lease.sandbox, job).catch((error) => lease.copy.discard().then(() => Promise.reject(error)));
    const head = await lease.checkpoint({ endsProcesses: true, endsTurn: true });
    if (!(await disks.snapshots.find(head, MARKER))) {
      const causes = (await lease.takeNotices()).join(" ");
      throw new BerthError("failed_precondition", `The setup script's files could not be saved. ${causes}`);
    }
    const before = environment.lease.copy.disk.state.head;
    // Git writes its index even when it only reads.
    const lost = (await disks.keepChanges(lease, before, isSupplied)).filter((path) => !path.endsWith("/.git/index"));
    if (lost.length > 0) await tell(lostChanges(lost));
    return { disk, agentFiles: [], bytes: (await disks.snapshots.totals(lease.copy.disk.state.head)).room };
  };
  return disks.withLease(disk, work, { signal: job.signal });
}

function lostChanges(paths: string[]): string {
  const named = paths.slice(0, MAX_NAMED_FILES).map((path) => JSON.stringify(textOfPath(path.slice(0, 200))));
  const more = paths.length > named.length ? ` and ${paths.length - named.length} more` : "";
  return `The setup script changed files that the run was given, and they are back as given: ${named.join(", ")}${more}.`;
}
