import { BerthError, unlessMissing } from "../../protocol/errors.ts";
import { buildArtifact, fetchArtifact, type Package } from "./artifact.ts";
import { type Reference, tagOf } from "./reference.ts";
import { digestOf, Repository } from "./repository.ts";

/** Publishes under the package's version. The tag is written last, so a push that fails publishes nothing. */
export async function push(own: Package, reference: Reference): Promise<{ digest: string; isNew: boolean }> {
  const repository = new Repository(reference, "pull,push");
  const tag = tagOf(own.version);
  const { manifest, config, layer } = buildArtifact(own);

  const published = async (): Promise<string | undefined> => {
    const artifact = await fetchArtifact(repository, tag).catch(unlessMissing);
    if (!artifact || (artifact.kind === own.kind && artifact.layer.digest === digestOf(layer))) return artifact?.digest;
    throw new BerthError(
      "already_exists",
      `${repository.label(tag)} is already published with other content, and a version never changes. ` +
        "Raise the version with `berth version patch`.",
    );
  };

  let digest = await published();
  if (!digest) {
    for (const blob of [config, layer]) await repository.putBlob(blob);
    // Registries have no conditional write. Asking again leaves only a moment for another publisher.
    digest = await published();
  }
  if (digest) return { digest, isNew: false };
  await repository.putManifest(tag, manifest);
  return { digest: digestOf(manifest), isNew: true };
}
