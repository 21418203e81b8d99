import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { BerthError } from "../protocol/errors.ts";
import { isWithin } from "./local-file.ts";
import { LOCK_NAME } from "./lockfile.ts";
import { resembles } from "./near-misses.ts";

/** All are real paths. */
export interface FolderLayout {
  root: string;
  /** The folders that the agent's files are read from: `.agents/` if it holds any, then the root. */
  folders: string[];
  /** The one of them that has the lock and the installed skills, and gets new files. */
  agent: string;
}

export const INSTRUCTIONS_NAME = /^agents\.md$/i;
export const MANIFEST_NAME = /^agent\.ya?ml$/i;
export const SKILL_FILE = /^skill\.md$/i;
const AGENT_PART = /^(agents\.md|skills|agent\.ya?ml|hooks\.json)$/i;

export function folderLayout(folder: string): FolderLayout {
  const given = resolve(folder);
  if (!isFolder(given)) {
    const fix = "Name the folder that holds AGENTS.md, or make one with `berth init FOLDER`.";
    throw new BerthError("not_found", `${folder} is not a folder. ${fix}`);
  }
  const root = realpathSync(basename(given) === ".agents" ? dirname(given) : given);
  const nested = nestedFolder(root);
  if (!nested && !holdsAgent(given)) {
    throw new BerthError(
      "invalid_request",
      `${given} is not an agent: it has no AGENTS.md, skills/, agent.yaml or hooks.json, at its top or in .agents/. ` +
        "Name an agent's folder, or make one with `berth init FOLDER`.",
    );
  }
  // An installer that adds .agents/skills/ to an agent has not moved the agent there.
  const isNested =
    nested &&
    (!entriesNamed(root, AGENT_PART)[0] ||
      entriesNamed(nested, INSTRUCTIONS_NAME)[0] ||
      existsSync(join(nested, LOCK_NAME)));
  if (!isNested && existsSync(homedir()) && isWithin(root, realpathSync(homedir()))) {
    const message = `Running ${given} would mount your whole home folder. Move the agent into a folder of its own.`;
    throw new BerthError("invalid_request", message);
  }
  return { root, folders: nested ? [nested, root] : [root], agent: isNested ? nested : root };
}

function nestedFolder(root: string): string | undefined {
  const link = join(root, ".agents");
  if (!holdsAgent(link)) return undefined;
  const real = realpathSync(link);
  if (isWithin(root, real)) return real === root ? undefined : real;
  const message = `${link} is a link that leaves the project. Copy its target in, or run ${real} itself.`;
  throw new BerthError("invalid_request", message);
}

/** The paths of the entries whose names match, in one folder or in each of several. */
export function entriesNamed(folders: string | string[], name: RegExp): string[] {
  return [folders].flat().flatMap((folder) => {
    const names = readdirSync(folder).filter((each) => name.test(each));
    return names.sort().map((each) => join(folder, each));
  });
}

export function skillFileIn(folder: string): string | undefined {
  return isFolder(folder) ? entriesNamed(folder, SKILL_FILE)[0] : undefined;
}

/** The real paths of the .env files. One that is a link keeps its secrets under another name. */
export function dotenvTargets(folders: string | string[]): string[] {
  return entriesNamed(folders, /^\.env/i).flatMap((path) => (existsSync(path) ? realpathSync(path) : []));
}

export function holdsAgent(folder: string): boolean {
  return isFolder(folder) && readdirSync(folder).some(isAgentEntry);
}

/** A misnamed file counts, so that loading the agent can say what is wrong with it. */
export function isAgentEntry(name: string): boolean {
  return /^skills$/i.test(name) || resembles(name) !== undefined;
}

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

export function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

export function pathsIn(folder: string): string[] {
  return isFolder(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}
