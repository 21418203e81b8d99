import { BerthError } from "../../protocol/errors.ts";
import type { PackageSource } from "../source.ts";
import { type Artifact, fetchFiles } from "./artifact.ts";
import { parseReference } from "./reference.ts";
import type { RegistryAccess } from "./registry-session.ts";
import { findArtifact, isVersion, versionsIn } from "./releases.ts";
import { Repository } from "./repository.ts";

/** The releases of a skill in a registry. A version or digest in `reference` is the source's default. */
export function ociSource(reference: string, access?: RegistryAccess): PackageSource {
  const parsed = parseReference(reference);
  const repository = new Repository(parsed, "pull", access);
  const known = new Map<string, Artifact>();

  async function findSkill(ref: string | undefined): Promise<Artifact> {
    const artifact = known.get(ref ?? "") ?? (await findArtifact(repository, ref));
    if (artifact.kind !== "skill") {
      throw new BerthError(
        "invalid_request",
        `${repository.id} is an agent, not a skill. Use \`berth pull\` or \`berth run\`.`,
      );
    }
    known.set(artifact.digest, artifact);
    return artifact;
  }

  return {
    id: repository.id,
    versions: () => versionsIn(repository),
    async release(ref = parsed.ref) {
      const { digest, version } = await findSkill(ref);
      return { pin: digest, ...(version && isVersion(version) && { version }) };
    },
    files: async (pin) => fetchFiles(repository, await findSkill(pin)),
  };
}
