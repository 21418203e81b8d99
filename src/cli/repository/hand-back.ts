import { spawnSync } from "node:child_process";
import { copyFileSync, createWriteStream, mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { isFolder } from "../../bundle/folder-layout.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Interaction } from "../../protocol/interaction.ts";
import type { Work } from "../../runtime/repositories/repositories.ts";
import type { FolderSession } from "../folder-session.ts";
import { commandHere, shellWord } from "../process.ts";
import { warn } from "../progress.ts";
import { paint, plain, tell } from "../terminal.ts";
import { applyEdits } from "./apply.ts";
import { checkBranchName, makeBranch } from "./branch.ts";
import { idOf } from "./git.ts";
import type { HostTree } from "./host-tree.ts";

const STAT_LINES = 40;
const MAX_SUBJECT = 72;

export interface HandBackOptions {
  patch?: string;
  apply?: boolean;
  branch?: string;
}

/** What `--json` shows of a run's work on a repository. */
export interface HandBack {
  files: number;
  patch?: string;
  applied?: boolean;
  branch?: string;
  /** These say why something that was asked for was not done. */
  problems: string[];
}

/** Finds out before a run, not after it, that its work could not be handed back. */
export function checkHandBack(tree: HostTree | undefined, { patch, apply, branch }: HandBackOptions): void {
  const refuse = (message: string): never => {
    throw new BerthError("invalid_request", message);
  };
  if (patch === undefined && !apply && branch === undefined) return;
  if (!tree) refuse("--patch, --apply and --branch need --repo.");
  if (apply && !tree?.isLasting)
    refuse("--apply needs a working tree: give --repo a path with no #REF. Or use --patch.");
  if (branch !== undefined)
    checkBranchName(tree?.home ?? refuse("--branch needs a local repository. Clone it, or use --patch."), branch);
  if (patch !== undefined && (isFolder(resolve(patch)) || !isFolder(dirname(resolve(patch))))) {
    refuse(`Cannot write the patch to ${patch}. Name a file in a folder that exists.`);
  }
}

/** Shows what the agent changed in the repository, and hands it back in each way that was asked for. */
export async function handBack(
  session: FolderSession,
  tree: HostTree,
  { run, task }: { run: Interaction; task: string },
  options: HandBackOptions,
): Promise<HandBack> {
  const { runtime, environment } = session;
  const work = await runtime.repositories.work(environment.project, environment.id, tree.path);
  const result: HandBack = { files: work.edits.length, problems: [] };
  const attempt = (step: Promise<unknown>): Promise<unknown> =>
    step.catch((error) => (error instanceof BerthError ? result.problems.push(error.message) : Promise.reject(error)));
  try {
    const draft = join(tree.scratch, "changes.patch");
    await pipeline(work.patch(), createWriteStream(draft));
    if (result.files > 0) showStat(draft);
    else tell(paint("dim", "The repository is unchanged."));
    // Half-done work lands only when the user has seen it.
    if (run.status !== "completed" && (options.apply || options.branch) && result.files > 0) {
      result.problems.push("The run did not complete, so your repository was not changed.");
    } else if (run.status === "completed") {
      if (options.branch)
        await attempt(toBranch(work, tree, options.branch, task).then((made) => (result.branch = made)));
      if (options.apply) await attempt(toTree(work, tree).then(() => (result.applied = true)));
    }
    // What has been applied is the user's from now on, also if they then delete it.
    if (result.applied && result.files > 0) {
      tree.refresh();
      await session.updateRepository({ isQuiet: true });
    }

    const saved = result.problems.length > 0 ? join(runtime.data.patches, `${run.id}.patch`) : undefined;
    result.patch = options.patch ?? saved;
    if (result.patch === saved && saved) mkdirSync(dirname(saved), { recursive: true, mode: 0o700 });
    if (result.patch) copyFileSync(draft, result.patch);
    for (const problem of result.problems) tell(`${paint("red", "error:")} ${plain(problem)}`);
    if (result.patch) tell(`The patch is in ${plain(shellWord(result.patch))}`);
    else if (result.files > 0 && !result.applied && !result.branch) {
      tell(
        `Nothing was applied. To review and apply it: ${commandHere("envs", "patch", environment.id)} [| git apply]`,
      );
    }
    return result;
  } finally {
    await work.release();
  }
}

function showStat(patch: string): void {
  const env = { PATH: process.env.PATH, GIT_DIR: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const words = ["apply", "--stat", "--whitespace=nowarn", patch];
  const { stdout, stderr } = spawnSync("git", words, {
    cwd: "/",
    env,
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  const lines = (stdout || stderr).trimEnd().split("\n");
  const shown = lines.length > STAT_LINES ? [...lines.slice(0, STAT_LINES - 2), " …", lines.at(-1)] : lines;
  tell(plain(shown.join("\n")));
}

async function toTree({ edits }: Work, tree: HostTree): Promise<void> {
  const conflicts = await applyEdits(tree.root, edits);
  const lines = conflicts.slice(0, STAT_LINES).map(({ path, reason }) => `\n  ${JSON.stringify(path)}: ${reason}`);
  if (lines[0]) throw new BerthError("aborted", `Nothing was applied, because of these files:${lines.join("")}`);
  if (edits.length > 0) tell(`${paint("green", "Applied")} to ${plain(tree.root)}`);
}

function toBranch(work: Work, tree: HostTree, name: string, task: string): Promise<string | undefined> {
  const { home = tree.root } = tree;
  const subject = [...(task.trim().split("\n")[0] ?? "").replace(/\p{Cc}/gu, " ")].slice(0, MAX_SUBJECT).join("");
  return work.withCommits(subject, async (commits) => {
    if (work.edits.some(({ from, to }) => (from ?? to)?.isInSubmodule)) {
      throw new BerthError(
        "failed_precondition",
        "No branch was made, because one cannot hold changes inside a submodule.",
      );
    }
    if (commits.tip === idOf(tree.root, "HEAD")) {
      commits.pack.destroy();
      return void warn("The agent committed and changed nothing, so no branch was made.");
    }
    await makeBranch(home, name, commits, tree.scratch);
    tell(`${paint("green", "Made the branch")} ${plain(name)}`);
    return name;
  });
}
