import { posix } from "node:path";
import semver from "semver";
import { BerthError } from "../../protocol/errors.ts";
import { COMMIT } from "../requirement.ts";
import type { PackageSource } from "../source.ts";
import { readFolder } from "./read-folder.ts";
import type { Remote } from "./remote.ts";

/** Commits by version. */
type Versions = Map<string, string>;

/** `v1.2.0`, `1.2`, `pdf-v1.2.0`, `pdf@1.2.0`, `skills/pdf/v1.2.0`. A bare `v1` floats, and so is no version. */
const VERSION_TAG = /^refs\/tags\/(?:(.+?)[-@/_])??v?(\d+\.\d+)(\.\d+)?([-+].+)?$/;
const indexes = new WeakMap<Map<string, string>, Map<string, Versions>>();

/** A skill in a repository. Its versions are its own tags if it has any, or else the repository's. */
export function gitSource(id: string, remote: Remote, folder: string): PackageSource {
  const tagged = async (): Promise<Versions> => {
    const byPrefix = versionsByPrefix(await remote.refs());
    const prefix = [folder, posix.basename(folder || remote.name), ""].find((each) => byPrefix.has(each));
    return byPrefix.get(prefix ?? "") ?? new Map();
  };
  return {
    id,
    versions: async () => [...(await tagged()).keys()],
    async release(ref = "HEAD") {
      const [refs, versions] = [await remote.refs(), await tagged()];
      const exact = versions.get(ref);
      if (exact) return { pin: exact, version: ref };
      const pin = COMMIT.test(ref)
        ? ref
        : (refs.get(`refs/tags/${ref}`) ?? refs.get(`refs/heads/${ref}`) ?? refs.get(ref));
      if (!pin) {
        const fix = /^[0-9a-f]{6,}$/i.test(ref) ? "For a commit, give its whole id." : "Check the spelling.";
        throw new BerthError("failed_precondition", `${remote.name} has no tag or branch "${ref}". ${fix}`);
      }
      return { pin, version: semver.rsort([...versions.keys()].filter((each) => versions.get(each) === pin))[0] };
    },
    files: (pin) => readFolder(remote, pin, folder),
  };
}

function versionsByPrefix(refs: Map<string, string>): Map<string, Versions> {
  const known = indexes.get(refs);
  if (known) return known;
  const index = new Map<string, Versions>();
  for (const [name, commit] of refs) {
    const [, prefix = "", start, patch, rest = ""] = VERSION_TAG.exec(name) ?? [];
    const version = start && semver.valid(`${start}${patch ?? ".0"}${rest}`);
    if (!version) continue;
    const versions = index.get(prefix) ?? new Map();
    // `v1.2` may float too, so `v1.2.0` wins over it.
    if (patch || !versions.has(version)) index.set(prefix, versions.set(version, commit));
  }
  indexes.set(refs, index);
  return index;
}
