import { posix } from "node:path";
import { archiveOf } from "../../bundle/local-files.ts";
import { isExecutable } from "../../packages/content-hash.ts";
import { originOf, parseReference, type Reference } from "../../packages/oci/reference.ts";
import type { RegistryAccess } from "../../packages/oci/registry-session.ts";
import type { Source } from "../../protocol/environment.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { FetchFailure, LOOKUP_TIMEOUT_MS, type RemoteSource, type Workshop } from "./remote-source.ts";
import { refuse, targetPath, targetsFolder } from "./target.ts";

const SKILLS_FOLDER = /^(\/\.agents)?\/skills$/;

export function skillRegistrySource(source: Source): RemoteSource {
  const reference = referenceOf(source);
  const isParent = targetsFolder(source) || SKILLS_FOLDER.test(targetPath(source));
  const folder = isParent ? posix.basename(reference.name) : "";
  return {
    source,
    url: new URL(`/v2/${reference.name}/`, originOf(reference.host)),
    async lookUp(workshop) {
      const { ociSource } = await import("../../packages/oci/oci-source.ts");
      let deadline: AbortSignal | undefined = AbortSignal.timeout(LOOKUP_TIMEOUT_MS);
      const skill = ociSource(
        source.source ?? "",
        guardedAccess(workshop, () => deadline),
      );
      const { pin } = await skill.release().catch(asFetchFailure);
      deadline = undefined;
      return {
        id: `${pin}/${folder}`,
        async download(target) {
          const entries = (await skill.files(pin).catch(asFetchFailure)).map((file) => ({
            path: posix.join(target, folder, file.path),
            content: file.content,
            mode: isExecutable(file) ? 0o755 : 0o644,
            modifiedMs: Date.now(),
          }));
          await workshop.offline((sandbox) => sandbox.unpack("/", archiveOf(entries)));
          return entries.reduce((sum, { content }) => sum + content.length, 0);
        },
      };
    },
  };
}

function referenceOf(source: Source): Reference {
  try {
    return parseReference(source.source ?? "");
  } catch (error) {
    refuse(source, messageOf(error).replace(/\.$/, ""));
  }
}

/** The gate adds the rule's secret, so the client has no login of its own, and never reads the operator's. */
function guardedAccess({ fetch, anonymousFetch }: Workshop, deadline: () => AbortSignal | undefined): RegistryAccess {
  return {
    fetch(url, init) {
      // The rule's header would replace the token that it was exchanged for.
      const hasToken = new Headers(init?.headers).has("authorization");
      return (hasToken ? anonymousFetch : fetch)(url, { ...init, signal: deadline() ?? init?.signal });
    },
    login: async () => undefined,
    howToSignIn: () => "Check the name, and the credential in the network rule for that host.",
  };
}

function asFetchFailure(error: unknown): never {
  throw error instanceof BerthError ? new FetchFailure(error.message, { cause: error }) : error;
}
