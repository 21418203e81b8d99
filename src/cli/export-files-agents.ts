import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { agentParts, type IsPart } from "../bundle/agent-parts.ts";
import { isAgentEntry, isFolder, pathsIn } from "../bundle/folder-layout.ts";
import { PULLED_LIST } from "../bundle/git-tracked.ts";
import { isWithin } from "../bundle/local-file.ts";
import { unlessThrown } from "../protocol/errors.ts";
import { foldersOf } from "./export-files-evidence.ts";

/**
 * Finds which of the `paths` below `output` would change an agent on this machine, each with the reason. `saved` holds
 * the environment's earlier output, which may look like an agent. `running` is the folder of the agent that ran.
 */
export async function findAgentChanges(
  output: string,
  paths: string[],
  saved: string[],
  running?: string,
): Promise<Map<string, string>> {
  const earlier = new Set([...saved, ...new Set(saved.flatMap(foldersOf))].map((path) => join(output, path, ".")));
  const own = running && existsSync(running) ? realpathSync(running) : undefined;
  const above = foldersOf(`${output}/`).map((folder) => join(folder, "."));
  const below = [...new Set(paths.flatMap(foldersOf))].map((folder) => join(output, folder));
  const found = [...above, ...below].filter((folder) => marksOf(folder).some((mark) => !earlier.has(mark)));
  const agents = new Map<string, IsPart>();
  for (const folder of own ? [own, ...found] : found) {
    const root = realpathSync(basename(folder) === ".agents" ? dirname(folder) : folder);
    if (!agents.has(root)) agents.set(root, await agentParts(root));
  }

  const reasonFor = (place: string): string | undefined => {
    const name = basename(place).toLowerCase();
    if (name === PULLED_LIST) return "it would choose the files that later runs get";
    if (name === ".env" && dirname(place) === process.cwd()) return "later runs would take provider keys from it";
    for (const [root, isPart] of agents) {
      if (isPart(place) || (name === ".gitignore" && isWithin(dirname(place), root))) {
        return `it would change the agent in ${relative(".", root) || "this folder"}`;
      }
    }
    return undefined;
  };
  const reasons = paths.map((path) => [path, reasonFor(join(output, path))]);
  return new Map(reasons.filter((pair): pair is [string, string] => pair[1] !== undefined));
}

/** The entries that make a folder an agent. A folder may be called `skills` and hold none. */
function marksOf(folder: string): string[] {
  // A folder above the output may be closed to the user, and then holds no agent that they could run.
  const entriesOf = (path: string): string[] => unlessThrown(() => pathsIn(path)) ?? [];
  const holdsSkill = (path: string): boolean => entriesOf(path).some((each) => existsSync(join(each, "SKILL.md")));
  return [folder, join(folder, ".agents")]
    .flatMap(entriesOf)
    .filter((path) => isAgentEntry(basename(path)) && (!isFolder(path) || holdsSkill(path)));
}
