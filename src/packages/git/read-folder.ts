import { posix } from "node:path";
import { shorten } from "../../bundle/text.ts";
import { BerthError } from "../../protocol/errors.ts";
import { checkPackageSize } from "../check-files.ts";
import type { PackageFile } from "../source.ts";
import type { Remote } from "./remote.ts";

interface Entry {
  mode: string;
  id: string;
  size: number;
  path: string;
}

const SKILL_FILE = /(^|\/)skill\.md$/i;

/** The files of one skill at a commit. A link to a file in the same commit becomes a copy of that file. */
export async function readFolder(remote: Remote, commit: string, folder: string): Promise<PackageFile[]> {
  await remote.fetch(commit);
  const tree = await lookUp(remote, commit, folder);
  const entries = tree?.type === "tree" ? await list(remote, tree.id) : [];
  if (!entries.some(({ path }) => /^skill\.md$/i.test(path))) throw await noSkill(remote, commit, folder);

  checkPackageSize(entries.length, 0);
  for (const entry of entries.filter(({ mode }) => !mode.startsWith("100"))) {
    const path = posix.join(folder, entry.path);
    const target = entry.mode === "120000" && !path.includes("\n") ? await lookUp(remote, commit, path) : undefined;
    if (target?.type !== "blob") {
      const cause = `${JSON.stringify(path)} in ${remote.name} is a submodule, or a link to no file in the repository`;
      throw new BerthError("invalid_request", `The package was refused: ${cause}. Its author must copy the files in.`);
    }
    Object.assign(entry, { id: target.id, size: target.size });
  }
  checkPackageSize(
    entries.length,
    entries.reduce((sum, { size }) => sum + size, 0),
  );

  const output = await remote.git(["cat-file", "--batch"], entries.map(({ id }) => `${id}\n`).join(""));
  let offset = 0;
  return entries.map(({ path, mode, size }) => {
    const start = output.indexOf("\n", offset) + 1;
    offset = start + size + 1;
    return { path, content: output.subarray(start, start + size), executable: mode === "100755" };
  });
}

async function lookUp(
  remote: Remote,
  commit: string,
  path: string,
): Promise<{ id: string; type: string; size: number } | undefined> {
  const output = await remote.git(["cat-file", "--batch-check", "--follow-symlinks"], `${commit}:${path}\n`);
  const [, id, type, size] = /^([0-9a-f]{40,}) (blob|tree) (\d+)\n$/.exec(output.toString()) ?? [];
  return id && type ? { id, type, size: Number(size) } : undefined;
}

async function list(remote: Remote, tree: string): Promise<Entry[]> {
  const output = await remote.git(["ls-tree", "-r", "-l", "-z", tree]);
  return [...output.toString().matchAll(/(\d+) \w+ (\w+) +(\S+)\t([^\0]*)\0/g)].map(
    ([, mode = "", id = "", size, path = ""]) => ({ mode, id, size: Number(size), path }),
  );
}

async function noSkill(remote: Remote, commit: string, folder: string): Promise<BerthError> {
  const paths = (await list(remote, commit)).map(({ path }) => path).filter((path) => SKILL_FILE.test(path));
  const folders = paths.map((path) => `//${posix.dirname(path)}`);
  const alike = folders.filter((each) => posix.basename(each) === posix.basename(folder));
  const fix = folders.length
    ? `Put one of these after the repository's URL: ${shorten((alike.length ? alike : folders).join(", "), 1500)}`
    : "The repository has no skill at that commit.";
  return new BerthError(
    "not_found",
    `${remote.name} has no SKILL.md ${folder ? `in ${folder}` : "at its top"}. ${fix}`,
  );
}
