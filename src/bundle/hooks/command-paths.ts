import { posix } from "node:path";
import { hasScriptName } from "../scripts.ts";

export const AGENT_ROOT = "/.agents";

/** Matches a path in the agent's folder, as a command that starts in `/` can spell it. Quotes let it hold spaces. */
const AGENT_PATH =
  /(?<=(["']))(?:\.?\/)?\.agents\/[^"'\n$]*\.\w+(?=\1)|(?<![\w./-])(?:(?:\.?\/)?\.agents|\/skills)(?![\w.-])[^\s"'`;|&<>(),:$*]*/g;
/** Matches the word that a shell runs: at the start or after an operator, and after any variables. */
const PROGRAM = /(?:^|[;|&(\n])[ \t]*(?:\w+=\S*[ \t]+|exec[ \t]+)*(?:"([^"]+)"|'([^']+)'|([^\s"';|&<>()]+))/g;

export function agentPathsIn(text: string): string[] {
  return [...text.matchAll(AGENT_PATH)].map(([spelling]) => absolute(spelling));
}

export function replaceAgentPaths(command: string, replace: (path: string) => string | undefined): string {
  return command.replace(AGENT_PATH, (spelling) => {
    const path = replace(absolute(spelling));
    return path === undefined ? spelling : path + (spelling.endsWith("/") ? "/" : "");
  });
}

/** Lists the files that a command runs by their path, with no interpreter before them. */
export function programsOf(command: string): string[] {
  const words = [...command.matchAll(PROGRAM)].map(([, double, single, bare]) => double ?? single ?? bare ?? "");
  return words.filter((word) => word.includes("/")).map(absolute);
}

/** Lists the files in the agent's folder that a command runs, directly or through an interpreter. */
export function scriptsOf(command: string): string[] {
  const programs = programsOf(command);
  return agentPathsIn(command).filter((path) => hasScriptName(path) || programs.includes(path));
}

/** Lists the scripts that the agent can change. After a `cd`, a relative path could be anywhere. */
export function outsideScriptsOf(command: string): string[] {
  const words = replaceAgentPaths(command, (path) => (isInWorkspace(path) ? undefined : "")).split(/[\s"';|&<>()]+/);
  const scripts = words.filter((word) => hasScriptName(word) && /^[\w./]/.test(word));
  return scripts.filter((word) => word.startsWith("/") || !/\bcd\s/.test(command)).map(absolute);
}

export function isInWorkspace(path: string): boolean {
  return /^\/\.agents\/workspace(\/|$)/.test(path);
}

function absolute(spelling: string): string {
  return posix.resolve("/", spelling).replace(/^\/skills(?=\/|$)/, `${AGENT_ROOT}/skills`);
}
