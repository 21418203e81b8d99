import { spawnSync } from "node:child_process";
import { join, posix } from "node:path";
import { BerthError } from "../../protocol/errors.ts";
import { warn } from "../progress.ts";
import { idOf } from "./git.ts";

/** Clones with the user's own git, and so with their logins. `home` is set if `url` is a repository of theirs. */
export function clone({ url, ref, home }: { url: string; ref?: string; home?: string }, root: string): void {
  if (ref?.startsWith("-")) throw new BerthError("invalid_request", `${ref} is no branch, tag or commit.`);
  // In a clone, a name such as origin/main would mean something else.
  const wanted = home && ref && !idOf(home, `refs/heads/${ref}`) ? (idOf(home, `${ref}^{commit}`) ?? ref) : ref;
  run(["clone", "--quiet", "--no-checkout", "--template=", "--", url, root]);
  run(["-C", root, "checkout", "--quiet", ...(wanted ? [wanted, "--"] : [])]);
  cloneSubmodules(root, (other) => home !== undefined || isNeighbour(other, url));
}

function cloneSubmodules(top: string, isAllowed: (url: string) => boolean): void {
  run(["-C", top, "submodule", "--quiet", "init"]);
  const [urls, paths] = [settingsOf(top, "url", "--local"), settingsOf(top, "path", "--file=.gitmodules")];
  for (const [name, url] of urls) {
    const path = paths.get(name) ?? name;
    if (!isAllowed(url))
      warn(
        `The submodule ${path} was left empty, because it has another owner. To have it, clone the repository yourself.`,
      );
    else {
      run(["-C", top, "--literal-pathspecs", "submodule", "--quiet", "update", "--", path]);
      cloneSubmodules(join(top, path), isAllowed);
    }
  }
}

function settingsOf(top: string, key: string, file: string): Map<string, string> {
  const { stdout } = spawnSync("git", ["-C", top, "config", file, "-z", "--list"], { encoding: "utf8" });
  const found = stdout.matchAll(new RegExp(`(?:^|\0)submodule\\.([^\0\n]+)\\.${key}\n([^\0]*)`, "g"));
  return new Map([...found].map(([, name = "", value = ""]) => [name, value]));
}

/** A stranger's repository must not choose what else is fetched with the user's logins. */
export function isNeighbour(url: string, parent: string): boolean {
  const placeOf = (text: string): string =>
    text
      .replace(/^(\w+:\/\/)?([\w.~%:-]*@)?/, "")
      .replace(/:(?!\d+\/)/, "/")
      .replace(/\/+$/, "");
  return !/\.\.|[%\\?#]/.test(placeOf(url)) && posix.dirname(placeOf(url)) === posix.dirname(placeOf(parent));
}

function run(words: string[]): void {
  const { status, stderr, error } = spawnSync("git", ["-c", "core.hooksPath=/dev/null", ...words], {
    encoding: "utf8",
  });
  if (status !== 0)
    throw new BerthError("invalid_request", `Cannot clone the repository: ${error?.message ?? stderr.trim()}`);
}
