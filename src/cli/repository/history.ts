import { existsSync, mkdtempSync, readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { askGit } from "../../bundle/git-tracked.ts";
import { type LocalFile, localFile } from "../../bundle/local-file.ts";
import { sha256 } from "../../protocol/sha256.ts";
import type { CloneState, Manifest } from "../../runtime/repositories/supply.ts";
import { git, idOf } from "./git.ts";

type Known = Manifest["clones"][string];

/** A staged change, as `git diff-index --raw -z` prints it. */
const STAGED = /:\d+ (\d+) \w+ (\w+) (\w)\0([^\0]+)\0/g;
const SUBMODULE_MODE = "160000";

/**
 * What a sandbox lacks of a repository's history, refs and index. The pack is made anew, in `scratch`, so that it has
 * nothing that only a stash or the reflog leads to. The files' paths are relative to the repository's top.
 */
export function historySince(
  top: string,
  known: Known | undefined,
  scratch: string,
): { known: Known; state?: Omit<CloneState, "path">; files: LocalFile[] } {
  const facts = git(top, ["rev-parse", "--show-object-format", "--git-path", "objects", "--git-path", "shallow"]);
  const [objectFormat = "", objects = "", shallow = ""] = facts.split("\n");
  const commit = idOf(top, "HEAD");
  const head = askGit(top, ["symbolic-ref", "--quiet", "HEAD"]).stdout.trim() || (commit ?? "");
  const listing = git(top, [
    "for-each-ref",
    "--format=update %(refname) %(objectname)",
    "refs/heads",
    "refs/remotes",
    "refs/tags",
  ]);
  const base = commit ?? git(top, ["hash-object", "-t", "tree", "--stdin"], { input: "" }).trim();
  const raw = git(top, ["diff-index", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev", base, "--"]);
  const changes = [...raw.matchAll(STAGED)].filter(([, , , status]) => status !== "U");
  const staged = changes.map(([, mode, id, , path]) => `${mode} ${id}\t${path}\0`).join("");
  const hash = sha256(JSON.stringify([head, listing, staged]));
  if (hash === known?.state) return { known, files: [] };

  const refs = listing
    .split("\n")
    .slice(0, -1)
    .map((line) => line.split(" "));
  const tips = [...new Set([...refs.map(([, , id = ""]) => id), ...(commit ? [commit] : [])])];
  const blobs = changes.filter(([, mode]) => Number(mode) && mode !== SUBMODULE_MODE).map(([, , id]) => id);
  // A tip that was sent earlier may have been pruned here since.
  const present = git(top, ["cat-file", "--batch-check=^%(objectname)"], { input: known?.tips.join("\n") ?? "" });
  const input = [...tips, ...blobs, ...(present.match(/^\^\w+$/gm) ?? [])].map((line) => `${line}\n`).join("");
  const folder = mkdtempSync(join(scratch, "pack-"));
  const env = { GIT_OBJECT_DIRECTORY: folder, GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(resolve(top, objects)) };
  const flags = ["--quiet", "--revs", "--non-empty", "--delta-base-offset", "--window=0", "--missing=allow-any"];
  git(top, ["pack-objects", ...flags, join(folder, "pack")], { input, env });

  const packs = readdirSync(folder).filter((name) => /\.(pack|idx)$/.test(name));
  const places = packs.map((name) => [`.git/objects/pack/${name}`, join(folder, name)] as const);
  const files = [...places, [".git/shallow", resolve(top, shallow)] as const]
    .filter(([, source]) => existsSync(source))
    .map(([path, source]) => localFile(path, source, statSync(source)));
  const names = refs.map(([, name = ""]) => name);
  const gone = (known?.refs ?? []).filter((name) => !names.includes(name)).map((name) => `delete ${name}\n`);
  return {
    known: { state: hash, tips, refs: names },
    state: { objectFormat, head, goneRefs: gone.join(""), refs: listing, staged },
    files,
  };
}
