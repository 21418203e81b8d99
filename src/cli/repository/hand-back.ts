import { copyFileSync, createWriteStream, mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { isFolder } from "../../bundle/folder-layout.ts";
import { flushPaths } from "../../durability/flush-paths.ts";
import { BerthError } from "../../protocol/errors.ts";
import { textOfPath } from "../../protocol/file-state.ts";
import type { Interaction } from "../../protocol/interaction.ts";
import type { Work } from "../../runtime/repositories/work.ts";
import type { FolderSession } from "../folder-session.ts";
import { commandHere, shellWord } from "../process.ts";
import { warn } from "../progress.ts";
import { paint, plain, tell } from "../terminal.ts";
import { applyEdits } from "./apply.ts";
import { checkBranchName, makeBranch } from "./branch.ts";
import { git, gitOnFiles, idOf } from "./git.ts";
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
  if (branch !== undefined && tree?.isLasting && idOf(tree.root, "MERGE_HEAD")) {
    refuse("A merge is under way, which the agent's commits would not record. Use --apply, and commit it yourself.");
  }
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
    const isLanding = options.apply || options.branch !== undefined;
    const draft = join(tree.scratch, "changes.patch");
    await pipeline(work.patch(), createWriteStream(draft));
    if (result.files > 0) showStat(statOf(draft));
    else tell(paint("dim", "The repository's files are unchanged."));
    // It is saved first, so that whatever an apply replaces can be had back.
    const kept = isLanding && result.files > 0 ? await keep(draft, runtime.data.patches, run.id) : undefined;
    if (options.patch) copyFileSync(draft, options.patch);
    result.patch = options.patch ?? kept;

    // Half-done work lands only when the user has seen it.
    const doubts = [
      ...(run.status === "completed" || result.files === 0 ? [] : ["The run did not complete."]),
      ...(await work.strayWork()),
    ];
    if (!isLanding) doubts.forEach(warn);
    else if (doubts.length > 0) result.problems.push(`${doubts.join(" ")} So your repository was not changed.`);
    else {
      if (options.branch)
        await attempt(toBranch(work, tree, options.branch, task).then((made) => (result.branch = made)));
      if (options.apply) await attempt(toTree(work, tree).then(() => (result.applied = true)));
    }

    const gitApply = `git -C ${plain(shellWord(tree.home ?? "REPOSITORY"))} apply`;
    for (const problem of result.problems) tell(`${paint("red", "error:")} ${plain(problem)}`);
    if (result.applied && kept) {
      tell(`${paint("green", "Applied")} to ${plain(tree.root)}`);
      tell(paint("dim", `To take it back: ${gitApply} -R ${plain(shellWord(kept))}`));
      // What has been applied is the user's from now on, also if they then delete it.
      await runtime.repositories.update(environment, tree, (known) => tree.sinceApplying(known, pathsOf(work)));
    } else if (result.patch && (options.patch || result.problems.length > 0)) {
      tell(`The patch is in ${plain(shellWord(result.patch))}`);
    } else if (result.files > 0 && !result.branch) {
      tell(`Nothing was applied. To apply it: ${commandHere("envs", "patch", environment.id)} | ${gitApply}`);
    }
    return result;
  } finally {
    await work.release();
  }
}

async function keep(draft: string, folder: string, runId: string): Promise<string> {
  const path = join(folder, `${runId}.patch`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  copyFileSync(draft, path);
  await flushPaths(path, folder);
  return path;
}

function pathsOf({ edits }: Work): string[] {
  return [
    ...new Set(
      edits.flatMap(({ from, to }) => [from, to].flatMap((version) => (version ? textOfPath(version.path) : []))),
    ),
  ];
}

function statOf(patch: string): string {
  const { stdout, stderr } = gitOnFiles(["apply", "--stat", "--whitespace=nowarn", patch]);
  return stdout || stderr;
}

function showStat(stat: string): void {
  const lines = stat.trimEnd().split("\n");
  const shown = lines.length > STAT_LINES ? [...lines.slice(0, STAT_LINES - 2), " …", lines.at(-1)] : lines;
  tell(plain(shown.join("\n")));
}

async function toTree(work: Work, tree: HostTree): Promise<void> {
  const paths = pathsOf(work);
  const listed = (): string[] => tree.relist().files.map(({ path }) => path);
  const seen = paths.some((path) => /(^|\/)\.gitignore$/i.test(path)) ? new Set([...listed(), ...paths]) : undefined;
  // The next run would be given each file that git has stopped ignoring.
  const requireNoneExposed = (staging: string): void => {
    const exposed = seen
      ? listed().filter((path) => !seen.has(path) && !join(tree.root, path).startsWith(staging))
      : [];
    if (exposed[0]) throw new Error(`git would stop ignoring files of yours, such as ${JSON.stringify(exposed[0])}.`);
  };
  const conflicts = await applyEdits(tree.root, work.edits, requireNoneExposed);
  const lines = conflicts.slice(0, STAT_LINES).map(({ path, reason }) => `\n  ${JSON.stringify(path)}: ${reason}`);
  if (lines[0]) throw new BerthError("aborted", `Nothing was applied, because of these files:${lines.join("")}`);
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
    tell(`${paint("green", "Made the branch")} ${plain(name)}, which has:`);
    // Its commits may hold more than the files that the agent left.
    showStat(
      git(home, [
        "diff-tree",
        "--stat",
        "--no-ext-diff",
        "--no-textconv",
        idOf(tree.root, "HEAD") ?? "--root",
        commits.tip,
      ]),
    );
    return name;
  });
}
