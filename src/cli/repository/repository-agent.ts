import { copyFileSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join, posix, relative } from "node:path";
import { entriesNamed, isFolder } from "../../bundle/folder-layout.ts";
import { isWithin } from "../../bundle/local-file.ts";
import { unlessThrown } from "../../protocol/errors.ts";
import { GUIDE_NAMES } from "../../runtime/repositories/guidance.ts";
import type { Settings } from "../../settings/settings.ts";
import { loadCheckedFolder, type Runnable } from "../checked-folder.ts";
import { warn } from "../progress.ts";
import { paint, plain, tell } from "../terminal.ts";
import type { HostTree } from "./host-tree.ts";

const GUARDS = /^(hooks\.json|agent\.ya?ml)$/i;

/**
 * The agent of a run that names none: the repository's own instructions, whose frontmatter counts as in any agent. A
 * folder with hooks or network rules, from the current one up to the repository's top, is the agent still.
 */
export async function loadRepositoryAgent(tree: HostTree, grants: string[], settings: Settings): Promise<Runnable> {
  for (let place = realpathSync("."); ; place = dirname(place)) {
    if (guardIn(place)) {
      tell(
        paint("dim", plain(`The agent is ${place}, because of ${guardIn(place)}. To use another, name its folder.`)),
      );
      return loadCheckedFolder(place, grants, settings);
    }
    if (!tree.home || place === tree.home || !isWithin(tree.home, place)) break;
  }
  const unused = guardIn(tree.root);
  if (unused)
    warn(`The repository's ${relative(tree.root, unused)} does not apply. To use it, name its folder as the agent.`);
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

function guardIn(folder: string): string | undefined {
  return entriesNamed([folder, join(folder, ".agents")].filter(isFolder), GUARDS)[0];
}
