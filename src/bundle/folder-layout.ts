import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { BerthError } from "../protocol/errors.ts";
import { isWithin } from "./local-file.ts";

/** Both are real paths. They are the same folder when the layout is flat. */
export interface FolderLayout {
  root: string;
  agent: string;
}

export const INSTRUCTIONS_NAME = /^agents\.md$/i;
export const MANIFEST_NAME = /^agent\.ya?ml$/i;
const AGENT_NAMES = [INSTRUCTIONS_NAME, MANIFEST_NAME, /^skills$/i, /^hooks\.json$/i];

export function folderLayout(folder: string): FolderLayout {
  const given = resolve(folder);
  if (!isFolder(given)) {
    const fix = "Name the folder that holds AGENTS.md, or make one with `berth init FOLDER`.";
    throw new BerthError("not_found", `${folder} is not a folder. ${fix}`);
  }
  const root = realpathSync(basename(given) === ".agents" ? dirname(given) : given);
  const nested = join(root, ".agents");
  if (holdsAgent(nested)) {
    const agent = realpathSync(nested);
    if (isWithin(root, agent)) return { root, agent };
    const message = `${nested} is a link that leaves the project. Copy its target in, or run ${agent} itself.`;
    throw new BerthError("invalid_request", message);
  }
  if (!holdsAgent(given)) {
    throw new BerthError(
      "invalid_request",
      `${given} is not an agent: it has no AGENTS.md, skills/, agent.yaml or hooks.json, at its top or in .agents/. ` +
        "Name an agent's folder, or make one with `berth init FOLDER`.",
    );
  }
  if (existsSync(homedir()) && isWithin(root, realpathSync(homedir()))) {
    const message = `Running ${given} would mount your whole home folder. Move the agent into a folder of its own.`;
    throw new BerthError("invalid_request", message);
  }
  return { root, agent: root };
}

/** The paths of the entries of `folder` whose names match. */
export function entriesNamed(folder: string, name: RegExp): string[] {
  const names = readdirSync(folder).filter((each) => name.test(each));
  return names.sort().map((each) => join(folder, each));
}

export function holdsAgent(folder: string): boolean {
  return isFolder(folder) && AGENT_NAMES.some((name) => entriesNamed(folder, name).length > 0);
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}
