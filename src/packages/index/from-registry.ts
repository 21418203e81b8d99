import { BerthError } from "../../protocol/errors.ts";
import { ForeignArtifact, fetchFiles } from "../oci/artifact.ts";
import { parseReference } from "../oci/reference.ts";
import { RegistrySession } from "../oci/registry-session.ts";
import { findArtifact, versionsIn } from "../oci/releases.ts";
import { Repository } from "../oci/repository.ts";
import { type Draft, draftOf, isBrokenPackage } from "./entry.ts";

/** `oci://HOST/NAME` is one package. `oci://HOST/PREFIX/*` and `oci://HOST` are all those below. */
export async function fromRegistry(line: string, warn: (message: string) => void): Promise<Draft[]> {
  const start = /^(oci:\/\/[^/]+)\/?$|^(.+)\/\*$/i.exec(line)?.slice(1).join("");
  if (!start) return [await draftAt(line)];

  const { host, name } = parseReference(`${start}/any`);
  const session = new RegistrySession(host, "registry:catalog:*");
  const names = await session.list("/v2/_catalog", "repositories", host).catch((error: unknown) => {
    if (!(error instanceof BerthError) || error.code === "service_unavailable") throw error;
    const message = `${host} does not list its repositories for you. Sign in, or name each as oci://${host}/NAME.`;
    throw new BerthError(error.code, message, { cause: error });
  });
  const drafts: Draft[] = [];
  for (const each of names.filter((other) => other.startsWith(name.slice(0, -"any".length)))) {
    try {
      drafts.push(await draftAt(`oci://${host}/${each}`));
    } catch (error) {
      if (!isBrokenPackage(error)) throw error;
      // Most of what a registry holds is container images.
      const isNoPackage = error instanceof ForeignArtifact || error.code === "not_found";
      if (!isNoPackage) warn(`oci://${host}/${each} was left out. ${error.message}`);
    }
  }
  return drafts;
}

async function draftAt(text: string): Promise<Draft> {
  const reference = parseReference(text);
  const repository = new Repository(reference, "pull");
  const { id } = repository;
  const artifact = await findArtifact(repository, reference.ref);
  return draftOf({
    kind: artifact.kind,
    location: { kind: "oci", id },
    source: id,
    versions: await versionsIn(repository),
    pin: artifact.digest,
    files: await fetchFiles(repository, artifact),
  });
}
