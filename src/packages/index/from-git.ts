import { posix } from "node:path";
import semver from "semver";
import { sorted } from "../../bundle/text.ts";
import { BerthError, hasCode } from "../../protocol/errors.ts";
import { gitSource } from "../git/git-source.ts";
import { Remote } from "../git/remote.ts";
import { type Location, parseRequirement, pathLocation } from "../requirement.ts";
import { type Draft, draftOf, isBrokenPackage } from "./entry.ts";

type GitLocation = Extract<Location, { kind: "git" }>;

/** Every skill on a repository's default branch, or under the folder and at the ref that the line names. */
export async function fromGit(line: string, warn: (message: string) => void): Promise<Draft[]> {
  const origin = { label: "The list", location: pathLocation(".") };
  const { location, ref, range } = parseRequirement({ name: "any", from: line }, origin);
  if (location.kind !== "git" || range) {
    throw new BerthError("invalid_request", "Give an oci:// reference or a git URL, with no range of versions.");
  }
  const remote = new Remote(location.url, location.repository);
  try {
    const { pin } = await gitSource(location.id, remote, location.folder).release(ref);
    await remote.fetch(pin);
    const paths = (await remote.git(["ls-tree", "-r", "-z", "--name-only", pin])).toString().split("\0");
    const folders = paths
      .filter((path) => /(^|\/)skill\.md$/i.test(path) && (!location.folder || path.startsWith(`${location.folder}/`)))
      .map((path) => posix.dirname(path).replace(/^\.$/, ""));
    if (folders.length === 0) warn(`${location.id} has no SKILL.md.`);

    const drafts: Draft[] = [];
    for (const folder of sorted(folders)) {
      const id = location.repository + (folder && `//${folder}`);
      try {
        drafts.push(await draftAt(remote, { ...location, id, folder }, ref));
      } catch (error) {
        if (!isBrokenPackage(error)) throw error;
        warn(`${id} was left out. ${error.message}`);
      }
    }
    return drafts;
  } finally {
    remote.close();
  }
}

async function draftAt(remote: Remote, location: GitLocation, ref: string | undefined): Promise<Draft> {
  const { id, url, folder } = location;
  const skill = gitSource(id, remote, folder);
  // A user name in a web URL may be a token.
  const source = url.replace(/^(https?:\/\/)[^/]*@/i, "$1") + (folder && `//${folder}`);
  const draft = async (at: string | undefined, versions: string[]): Promise<Draft> => {
    const { pin } = await skill.release(at);
    return draftOf({ kind: "skill", location, source, versions, pin, files: await skill.files(pin) });
  };
  const versions = semver.rsort(await skill.versions());
  const newest = versions.find((version) => !semver.prerelease(version));
  return draft(ref ?? newest, versions).catch((error: unknown) => {
    // The skill was added after the repository's last release.
    if (hasCode(error, "not_found")) return draft(undefined, []);
    throw error;
  });
}
