import { type SpawnSyncReturns, spawnSync } from "node:child_process";
import { askGit } from "../../bundle/git-tracked.ts";
import { BerthError } from "../../protocol/errors.ts";

/** Runs git on a repository of the user's, with none of the programs that its config may name. Gives what it prints. */
export function git(top: string, words: string[], options?: Parameters<typeof askGit>[2]): string {
  const { status, stdout, stderr, error } = askGit(top, words, { timeout: undefined, ...options });
  if (status === 0) return stdout;
  const cause = error?.message.endsWith("ENOENT") ? "git is not installed" : (error?.message ?? stderr.trim());
  throw new BerthError("failed_precondition", `git ${words[0]} failed in ${top}: ${cause}`);
}

/** Runs git on plain files, with no repository and no config. */
export function gitOnFiles(words: string[]): SpawnSyncReturns<string> {
  const env = { PATH: process.env.PATH, GIT_DIR: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  return spawnSync("git", words, { cwd: "/", env, encoding: "utf8", maxBuffer: Number.POSITIVE_INFINITY });
}

/** The id of what a name such as `HEAD` stands for, if it exists. */
export function idOf(top: string, name: string): string | undefined {
  return askGit(top, ["rev-parse", "--quiet", "--verify", name]).stdout?.trim() || undefined;
}

/**
 * Whether a relative path stays in a working tree, and out of git's own folder under every name that a filesystem takes
 * for it: in another case, with characters that macOS skips, or with the endings and the short name of Windows.
 */
export function isWorkPath(path: string): boolean {
  const names = path.replace(/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g, "");
  return !/(^|\/)\.{0,2}(\/|$)/.test(path) && !/(^|[/\\])(\.git|git~1)[. ]*([/\\:]|$)/i.test(names);
}
