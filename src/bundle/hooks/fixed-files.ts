import { posix } from "node:path";
import type { BundleFile } from "../bundle.ts";
import { LIMITS } from "../limits.ts";
import { decodeText } from "../text.ts";
import { AGENT_ROOT, agentPathsIn } from "./command-paths.ts";
import { Mistake } from "./located-json.ts";

const SKILLS = `${AGENT_ROOT}/skills`;
/** The agent may improve these, and a guard that protects them mentions them. */
const PROMPT_FILE = /\/(agents|skill)\.md$/i;
const MODULE = /\.(py|[cm]?js|ts)$/;
const IMPORT_LINE = /^[ \t]*(?:from|import)\b.*|\brequire\(.*/gm;

/**
 * Finds the files that hook commands use: those that a command names, all in their folders unless that is `/.agents`
 * itself, and then whatever any of these names or imports. The rest may be the agent's own state, and stays writable.
 */
export async function fixedFiles(commands: string[], supplied: BundleFile[]): Promise<BundleFile[]> {
  const files = supplied.filter(({ path }) => path.startsWith(`${AGENT_ROOT}/`) && !PROMPT_FILE.test(path));
  const named = files.filter(mentionedIn(commands.join("\n")));
  const folders = new Set(named.map(({ path }) => posix.dirname(path)));
  const fixed = new Set([...named, ...files.filter(({ path }) => foldersOf(path).some((each) => folders.has(each)))]);
  let bytes = 0;
  // The loop also visits what it adds.
  for (const file of fixed) {
    bytes += file.size;
    if (bytes > LIMITS.hookFileBytes || fixed.size > LIMITS.hookFiles) {
      const limit = `${LIMITS.hookFiles} files or ${LIMITS.hookFileBytes / 2 ** 20} MiB`;
      const fix = "Put the scripts in a folder of their own, such as /.agents/hooks/.";
      throw new Mistake(1, `With ${file.path}, the commands use more than ${limit}. ${fix}`);
    }
    for (const other of files.filter(mentionedIn(decodeText(await file.read()) ?? ""))) fixed.add(other);
  }
  return files.filter((file) => fixed.has(file));
}

/** Says whether a command or a script uses a file, by its path or its name or by an import. */
export function mentionedIn(text: string): (file: { path: string }) => boolean {
  const paths = new Set(agentPathsIn(text));
  const words = new Set(text.match(/[\p{L}\p{N}_.-]+/gu));
  const imports = new Set((text.match(IMPORT_LINE) ?? []).join(" ").match(/[\w-]+/g));
  return ({ path }) => {
    if (paths.has(path) || foldersOf(path).some((folder) => paths.has(folder))) return true;
    // Skills are full of common names, such as utils.py.
    if (path.startsWith(`${SKILLS}/`)) return false;
    if (words.has(posix.basename(path))) return true;
    const parts = path.replace(MODULE, "").split("/");
    return MODULE.test(path) && parts.slice(2).some((part) => imports.has(part));
  };
}

/** Lists the folders above a file that can be fixed as a whole. */
function foldersOf(path: string): string[] {
  const folder = posix.dirname(path);
  return folder === AGENT_ROOT || folder === SKILLS ? [] : [folder, ...foldersOf(folder)];
}
