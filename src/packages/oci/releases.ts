import semver from "semver";
import { BerthError } from "../../protocol/errors.ts";
import { type Artifact, fetchArtifact } from "./artifact.ts";
import { DIGEST, tagOf } from "./reference.ts";
import type { Repository } from "./repository.ts";

/** Exactly semver: no `v`, and no part left out. */
export function isVersion(text: string): boolean {
  return /^\d\S*$/.test(text) && semver.valid(text) !== null;
}

/** The tags that are versions, newest first. */
export async function versionsIn(repository: Repository): Promise<string[]> {
  const versions = (await repository.tags()).map((tag) => tag.replace("_", "+")).filter(isVersion);
  return versions.sort((a, b) => semver.compareBuild(b, a));
}

/** With no `ref`, the newest version, and a prerelease only if there is nothing else. */
export async function findArtifact(repository: Repository, ref?: string): Promise<Artifact> {
  if (ref === undefined) {
    const versions = await versionsIn(repository);
    const newest = versions.find((version) => !semver.prerelease(version)) ?? versions[0];
    if (newest) return findArtifact(repository, newest);
    throw new BerthError("not_found", `${repository.id} has no published version. Name a tag or a digest.`);
  }
  const tag = DIGEST.test(ref) ? ref : tagOf(ref);
  const artifact = await fetchArtifact(repository, tag);
  const wanted = tag.replace("_", "+");
  if (!isVersion(wanted) || artifact.version === wanted) return artifact;
  throw new BerthError(
    "failed_precondition",
    `The tag of ${repository.label(tag)} was moved to a package of another version. ` +
      `If you trust that one, name its digest: ${repository.label(artifact.digest)}`,
  );
}
