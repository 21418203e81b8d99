import { copyFileSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { entriesNamed, isFolder } from "../../bundle/folder-layout.ts";
import { unlessThrown } from "../../protocol/errors.ts";
import { GUIDE_NAMES } from "../../runtime/repositories/guidance.ts";
import type { Settings } from "../../settings/settings.ts";
import { loadCheckedFolder, type Runnable } from "../checked-folder.ts";
import type { HostTree } from "./host-tree.ts";

const GUARDS = /^(hooks\.json|agent\.ya?ml)$/i;

/**
 * The agent of a run that names none: the repository's own instructions, whose frontmatter counts as in any agent. A
 * current folder with hooks or network rules is the agent still, so that `--repo` drops no guard.
 */
export async function loadRepositoryAgent(tree: HostTree, grants: string[], settings: Settings): Promise<Runnable> {
  if (entriesNamed([".", ".agents"].filter(isFolder), GUARDS)[0]) return loadCheckedFolder(".", grants, settings);
  const folder = join(tree.scratch, "agent", posix.basename(tree.path));
  const supplied = new Set(tree.listing.files.map(({ path }) => `${tree.root}/${path}`));
  const guide = GUIDE_NAMES.flatMap((name) => tree.listing.files.filter(({ path }) => path.toLowerCase() === name))[0];
  // A link must not bring in a file that the repository does not have.
  const source = guide && unlessThrown(() => realpathSync(join(tree.root, guide.path)));
  mkdirSync(folder, { recursive: true });
  if (source && supplied.has(source)) copyFileSync(source, join(folder, "AGENTS.md"));
  else writeFileSync(join(folder, "AGENTS.md"), "Work on the repository as its own conventions suggest.\n");
  // It has no agent.yaml, so every host that it may reach is the user's own choice, internal ones too.
  return { ...(await loadCheckedFolder(folder, grants, settings, `repository:${tree.origin}`)), settings };
}
