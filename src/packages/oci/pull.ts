import type { PackageFile } from "../source.ts";
import { fetchFiles, type Kind } from "./artifact.ts";
import { parseReference } from "./reference.ts";
import { findArtifact } from "./releases.ts";
import { Repository } from "./repository.ts";

/** Fetches and verifies a package with the user's Docker logins. `digest` is its manifest's. */
export async function pullFiles(reference: string): Promise<{ kind: Kind; digest: string; files: PackageFile[] }> {
  const parsed = parseReference(reference);
  const repository = new Repository(parsed, "pull");
  const artifact = await findArtifact(repository, parsed.ref);
  return { kind: artifact.kind, digest: artifact.digest, files: await fetchFiles(repository, artifact) };
}
