import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, posix, relative } from "node:path";
import { BerthError } from "../protocol/errors.ts";
import { decodeBytes } from "../protocol/text-file.ts";
import { readAgentFiles } from "./agent-folder.ts";
import { entriesNamed, INSTRUCTIONS_NAME, isFile, isFolder, MANIFEST_NAME } from "./folder-layout.ts";
import { AGENT_ROOT, agentPathsIn, isInWorkspace } from "./hooks/command-paths.ts";
import { mentionedIn } from "./hooks/fixed-files.ts";
import { OTHER_MANIFEST, resembles } from "./near-misses.ts";

/** Whether a file or folder at this absolute path, present or not, would be a part of the agent. */
export type IsPart = (path: string) => boolean;

/** Beside the files of rules, these are what Berth reads at the top of an agent. */
const READ_AT_TOP = /^(skills?|\.agent|\.env.*|agents\.lock|\.gitignore)$/i;
const YAML = /\.ya?ml$/i;

/** Finds where the agent in `root`, a real path, gets its instructions, skills, guards, settings and tests. */
export async function agentParts(root: string): Promise<IsPart> {
  const nested = join(root, ".agents");
  const homes = isFolder(nested) ? [root, realpathSync(nested)] : [root];
  const guards = await guardsOf(root, homes);
  const prompts = [INSTRUCTIONS_NAME, MANIFEST_NAME].flatMap((name) => entriesNamed(homes, name)).map(textOf);
  // A script may import whatever lies beside it.
  const named = [
    ...agentPathsIn([...prompts, ...guards.texts].join("\n")).map((path) => path.replace(/[.!?\]]$/, "")),
    ...agentPathsIn(guards.commands).map((path) => posix.dirname(path)),
  ].filter((path) => path.startsWith(`${AGENT_ROOT}/`) && !isInWorkspace(path));
  const places = withLinkTargets([
    ...guards.files,
    ...homes.flatMap((home) => [
      ...named.map((path) => join(home, posix.relative(AGENT_ROOT, path))),
      ...readdirSync(home).flatMap((name) => (isReadAtTop(name) ? join(home, name) : [])),
    ]),
    ...entriesNamed(homes, /^tests$/i).filter((tests) => isFolder(tests) && entriesNamed(tests, YAML)[0]),
  ]);
  const isUsedByGuard = mentionedIn(guards.texts.join("\n"));
  // A project with an AGENTS.md may have tests of its own, among which only a YAML file would be a case.
  const hasOtherTests = isFolder(join(root, "tests"));

  return (path) => {
    if (isAmong(places, folded(path))) return true;
    const home = homes.findLast((each) => path.startsWith(join(each, "/")));
    const inner = home && folded(path.slice(home.length).replace(/^\//, ""));
    if (!inner) return false;
    if (home !== root) return !isInWorkspace(`${AGENT_ROOT}/${inner}`);
    const [top = ""] = inner.split("/");
    if (top === ".agents") return !isInWorkspace(`/${inner}`);
    if (top === "tests") return !hasOtherTests || YAML.test(inner);
    if (isReadAtTop(top) || resembles(inner)) return true;
    return !isWork(inner) && isUsedByGuard({ path: posix.join(AGENT_ROOT, relative(root, path)) });
  };
}

function isReadAtTop(name: string): boolean {
  return READ_AT_TOP.test(name) || OTHER_MANIFEST.test(name) || resembles(name) !== undefined;
}

/** A guard often names the work that it checks, which may lie in an output folder inside the agent. */
function isWork(path: string): boolean {
  return /(^|\/)workspace\//.test(path);
}

async function guardsOf(
  root: string,
  homes: string[],
): Promise<{ commands: string; files: string[]; texts: string[] }> {
  const commands = entriesNamed(homes, /^hooks\.json$/i)
    .map(textOf)
    .join("\n")
    .replaceAll('\\"', '"');
  // Of an agent that cannot be loaded, what its commands name is still known.
  const agent = commands
    ? await readAgentFiles(root).catch((error) => (error instanceof BerthError ? undefined : Promise.reject(error)))
    : undefined;
  const fixed = new Set(agent?.bundle.hooks?.fixed.filter((path) => !isWork(path)));
  const files = agent?.files.filter(({ path }) => fixed.has(path)).map(({ source }) => source) ?? [];
  return { commands, files, texts: [commands, ...files.map(textOf)] };
}

/** These paths and all that the links among and below them lead to, folded. */
function withLinkTargets(paths: string[]): Set<string> {
  const found = new Set(paths);
  // The loop also visits what it adds.
  for (const path of found) {
    if (!existsSync(path)) continue;
    const real = realpathSync(path);
    if (real !== path) found.add(real);
    else if (isFolder(path) && !/^(\.env|node_modules$)/i.test(basename(path))) {
      for (const entry of readdirSync(path, { withFileTypes: true })) {
        if (!entry.isFile()) found.add(join(path, entry.name));
      }
    }
  }
  return new Set([...found].map(folded));
}

function isAmong(places: Set<string>, path: string): boolean {
  return places.has(path) || (path !== dirname(path) && isAmong(places, dirname(path)));
}

/** A file system may ignore letter case, invisible characters and the spelling of accents. */
function folded(path: string): string {
  return path
    .normalize("NFKC")
    .replace(/\p{Cf}/gu, "")
    .toLowerCase();
}

function textOf(path: string): string {
  return isFile(path) ? decodeBytes(readFileSync(path)) : "";
}
