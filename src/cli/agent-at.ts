import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { loadAgentFolder } from "../bundle/agent-folder.ts";
import { holdsAgent } from "../bundle/folder-layout.ts";
import { trackAll } from "../bundle/git-tracked.ts";
import { apply, stepsOf } from "../packages/apply.ts";
import { checkLock } from "../packages/check-lock.ts";
import { planFrozen } from "../packages/plan.ts";
import { writePackage } from "../packages/write-package.ts";
import { BerthError } from "../protocol/errors.ts";
import { withProject } from "./package-session.ts";

/** A folder that holds some version of an agent, until `remove`. */
export interface AgentCopy {
  folder: string;
  remove(): Promise<void>;
}

/** A folder that holds no agent must not hide a git ref of the same name. */
export function isAgentFolder(name: string): boolean {
  return holdsAgent(name) || holdsAgent(join(name, ".agents"));
}

/** `name` is a folder, `oci://HOST/NAME:VERSION`, or a git ref of the repository that `home` lies in. */
export async function agentAt(name: string, home: string, cacheDir: string): Promise<AgentCopy> {
  if (isAgentFolder(name)) return { folder: name, remove: async () => {} };
  const scratch = await mkdtemp(join(tmpdir(), "berth-version-"));
  const remove = (): Promise<void> => rm(scratch, { recursive: true, force: true });
  try {
    trackAll(scratch);
    const folder = name.startsWith("oci://") ? await pulled(name, scratch) : await checkedOut(name, home, scratch);
    if (!name.startsWith("oci://")) await installLocked(folder, cacheDir);
    return { folder, remove };
  } catch (error) {
    await remove();
    throw error;
  }
}

async function pulled(reference: string, scratch: string): Promise<string> {
  const { kind, files } = await (await import("../packages/oci/pull.ts")).pullFiles(reference);
  const folder = join(scratch, "agent");
  const name = /([^/:@]+)(:[^/]*|@.*)?$/.exec(reference)?.[1] ?? "skill";
  await writePackage(kind === "skill" ? join(folder, "skills", name) : folder, files);
  return folder;
}

/** Through an index of its own, so that the user's work tree and index are not touched. */
async function checkedOut(ref: string, home: string, scratch: string): Promise<string> {
  const env = { ...process.env, GIT_INDEX_FILE: join(scratch, "index") };
  const git = async (cwd: string, ...args: string[]): Promise<string> =>
    (await promisify(execFile)("git", args, { cwd, env })).stdout.trim();
  const tree = await git(home, "rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{tree}`).catch(() => {
    const message = `"${ref}" is not an agent's folder, an oci:// reference, or a git ref of the repository at ${home}.`;
    throw new BerthError("not_found", message);
  });
  const [root = home, prefix = ""] = (await git(home, "rev-parse", "--show-toplevel", "--show-prefix")).split("\n");
  // The whole tree, since an agent's links and local dependencies may lead anywhere in it.
  await git(root, "read-tree", tree);
  await git(root, "checkout-index", "--all", `--prefix=${scratch}/tree/`);
  const folder = join(scratch, "tree", prefix);
  if (existsSync(folder)) return folder;
  throw new BerthError("not_found", `${ref} has no folder ${prefix}. Name a ref from after the agent was added.`);
}

/** A repository may keep only the lock, and ignore the installed skills. */
async function installLocked(dir: string, cacheDir: string): Promise<void> {
  const isInStep = await checkLock(await loadAgentFolder(dir, {})).then(
    () => true,
    () => false,
  );
  if (isInStep) return;
  await withProject({ dir }, { cacheDir }, async (project, sources) => {
    const { steps, edited } = stepsOf(project, await planFrozen(project, sources), sources.cache);
    // Skills that were edited in that commit are what it holds, so they stay.
    if (edited.length === 0) apply(project, steps);
  });
}
