import { type SpawnSyncOptions, type SpawnSyncReturns, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { isFile } from "./folder-layout.ts";

const ALL_TRACKED = ".git/berth-tracks-all";
/** `berth pull` lists a package's files in this one, a path to a line. They count as tracked, as in a clone. */
export const PULLED_LIST = ".berth-pulled";

/**
 * For a temporary folder that holds a commit or a package, whose files were chosen already. It becomes a repository of
 * its own, so that no ignore rule, from inside it or around it, thins it out.
 */
export function trackAll(folder: string): void {
  mkdirSync(join(folder, ".git"));
  writeFileSync(join(folder, ALL_TRACKED), "");
}

/** The top of the repository, submodule or worktree that holds a folder. */
export function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return folder === dirname(folder) ? undefined : repositoryOf(dirname(folder));
}

/** Says what git tracks. Each repository is asked once, at the first question about it. */
export class TrackedFiles {
  /** Why git gave no answer, by repository. Nothing in such a repository counts as tracked. */
  readonly failures = new Map<string, string>();
  private readonly byRepository = new Map<string, Set<string>>();
  private readonly byFolder = new Map<string, Set<string> | undefined>();

  /** Whether git tracks this file, link or submodule, or anything in this folder. */
  has(path: string): boolean {
    if (this.pulled(dirname(path))?.has(path.normalize())) return true;
    const top = repositoryOf(dirname(path));
    if (!top) return false;
    if (!this.byRepository.has(top) && existsSync(join(top, ALL_TRACKED))) return true;
    const paths = this.byRepository.get(top) ?? this.list(top);
    this.byRepository.set(top, paths);
    // On macOS, git and the file system may spell an accent differently.
    return paths.has(path.normalize());
  }

  /** The paths of the pulled package that holds a folder. */
  private pulled(folder: string): Set<string> | undefined {
    if (!this.byFolder.has(folder)) {
      const list = join(folder, PULLED_LIST);
      const own = isFile(list) ? withFolders(folder, readFileSync(list, "utf8").split(/\r?\n/)) : undefined;
      this.byFolder.set(folder, own ?? (folder === dirname(folder) ? undefined : this.pulled(dirname(folder))));
    }
    return this.byFolder.get(folder);
  }

  private list(top: string): Set<string> {
    const { status, stdout, stderr, error } = askGit(top, ["ls-files", "-z"]);
    if (error) this.failures.set(top, error.message.endsWith("ENOENT") ? "git is not installed" : error.message);
    else if (status !== 0 && !stderr.includes("not a git repository")) this.failures.set(top, stderr.trim());
    return withFolders(top, status === 0 ? stdout.split("\0") : []);
  }
}

/** The absolute paths of these files, and of the folders between them and `top`. */
function withFolders(top: string, names: string[]): Set<string> {
  const paths = new Set<string>();
  for (const name of names) {
    for (let path = join(top, name).normalize(); path.length > top.length && !paths.has(path); path = dirname(path)) {
      paths.add(path);
    }
  }
  return paths;
}

/**
 * A repository may be somebody else's, and its config can name programs. Commands that read no file of the working tree
 * can start three kinds: the file monitor, hooks and the transport of a partial clone. All are turned off.
 */
export function askGit(
  top: string,
  words: string[],
  { env, ...options }: Pick<SpawnSyncOptions, "env" | "input" | "stdio" | "timeout"> = {},
): SpawnSyncReturns<string> {
  const { PATH, HOME, XDG_CONFIG_HOME } = process.env;
  const place = ["-C", top, "--git-dir=.git", "--work-tree=."];
  return spawnSync("git", [...place, "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", ...words], {
    env: {
      // A relative folder in PATH must not find a program in the repository.
      PATH: PATH?.split(delimiter).filter(isAbsolute).join(delimiter),
      // They may name the file of what to ignore.
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("GIT_CONFIG_"))),
      ...{ HOME, XDG_CONFIG_HOME, LC_ALL: "C", GIT_ALLOW_PROTOCOL: "", GIT_NO_LAZY_FETCH: "1", ...env },
    },
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
    timeout: 60_000,
    ...options,
  });
}
