import { readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { decodeBytes } from "../protocol/text-file.ts";
import type { Bundle, Finding } from "./bundle.ts";
import { error, warning } from "./findings.ts";
import { entriesNamed, type FolderLayout, isFile, isFolder, MANIFEST_NAME, pathsIn } from "./folder-layout.ts";
import { LIMITS } from "./limits.ts";
import { MANIFEST_KEYS } from "./manifest.ts";
import { snakeCase } from "./manifest-values.ts";
import { NEAR_FOLDERS, nearMisses, OTHER_MANIFEST, withoutSlips } from "./near-misses.ts";

/** Where other agent tools keep their hooks and lists of denials. Copilot reads every file in its folder. */
const OTHERS_GUARDS = [
  ".claude/settings.json",
  ".claude/settings.local.json",
  ".codex/hooks.json",
  ".cursor/cli.json",
  ".cursor/hooks.json",
  ".gemini/settings.json",
];
const COPILOT_HOOKS = ".github/hooks";
const GUARD = /"(PreToolUse|BeforeTool|before(ShellExecution|MCPExecution|ReadFile))"|"deny"\s*:\s*\[\s*"/i;
/** The keys of hooks.json and agent.yaml that restrict an agent. */
const RULE = /(pre|post)[-_]?tool|allow[-_]?list|\bnetwork["']?\s*[:=]|^tools\s*:/im;
/** Only agent.yaml has these, in whatever syntax and at whatever depth. */
const MANIFEST_RULE =
  /\bnetwork["']?\s*[:=]\s*["']?(disabled|none|off|false)\b|\bnetwork\W+allow[-_]?list\b|\bbase[-_]?(agent|environment)["']?\s*[:=.\]]/i;
/** Any description of an agent may have these. */
const COMMON_KEYS = ["$schema", "id", "name", "version", "description", "examples"];

/** Files on disk whose rules a user may expect to apply, and that do not. They need not be among the mounted ones. */
export async function unreadFiles({ root, folders }: FolderLayout, bundle: Bundle): Promise<Finding[]> {
  // A project has files such as agents.yaml and hooks.yaml for its own tools, so there the content decides.
  const isProjects = (path: string): boolean =>
    folders.length > 1 &&
    /^(agents\.|(hooks\/)?hooks?\.)(json|ya?ml|toml)$/.test(path) &&
    !RULE.test(textOf(join(root, path)));
  const names = folders.flatMap((folder) => {
    const paths = [folder, ...NEAR_FOLDERS.map((name) => join(folder, name))].flatMap(pathsIn);
    return paths
      .filter((path) => !isFolder(path))
      .map((path) => join(folder === root ? "" : ".agents", relative(folder, path)));
  });
  const instructions = bundle.instructions ? [] : entriesNamed(root, /^(CLAUDE|GEMINI)\.md$/);
  const hooks = bundle.hooks
    ? []
    : [...OTHERS_GUARDS.map((path) => join(root, path)), ...pathsIn(join(root, COPILOT_HOOKS))];
  const unread = (path: string, fix: string): Finding =>
    warning(relative(root, path), 1, `Berth does not read this file. ${fix}`);
  const misses = nearMisses(names, ["AGENTS.md", "hooks.json", "agent.yaml"]).filter(({ file }) => !isProjects(file));
  for (const path of names) {
    const name = path.replace(/^\.agents\//, "");
    if (MANIFEST_NAME.test(name) || ![name, withoutSlips(name)].some((each) => OTHER_MANIFEST.test(each))) continue;
    if (misses.some(({ file }) => file === path) || !(await isLikeManifest(textOf(join(root, path))))) continue;
    const fix = "Move them to agent.yaml, at the top of the agent. If the file is something else, rename it.";
    misses.push(error(path, 1, `This file has settings of an agent, but is not read. ${fix}`));
  }
  return [
    ...misses,
    ...instructions.map((path) => unread(path, "To use its instructions, make AGENTS.md a link to it.")),
    ...hooks
      .filter((path) => GUARD.test(textOf(path)))
      .map((path) => unread(path, "List its guards in hooks.json, or write {} there to do without.")),
  ];
}

/** Whether it has a rule of agent.yaml, or at least as many of its keys as other ones. */
async function isLikeManifest(text: string): Promise<boolean> {
  const keys = new Set((await topKeys(text)).map(snakeCase).filter((key) => !COMMON_KEYS.includes(key)));
  const known = MANIFEST_KEYS.filter((key) => keys.has(key)).length;
  return MANIFEST_RULE.test(text) || (known > 0 && known * 2 >= keys.size);
}

/** Of JSON, YAML or TOML, where the keys that follow a table's header are that table's. */
async function topKeys(text: string): Promise<string[]> {
  if (/^\s*[{/]/.test(text)) {
    // This parser fails only on nesting that no settings have.
    return import("jsonc-parser").then(({ parse }) => Object.keys(parse(text) ?? {})).catch(() => []);
  }
  const [top = ""] = text.split(/^\[/m, 1);
  return [...(top.match(/^[\w-]+(?=[ \t]*[:=.])/gm) ?? []), ...(text.match(/(?<=^\[\[?)[\w-]+/gm) ?? [])];
}

function textOf(path: string): string {
  return isFile(path) && statSync(path).size <= LIMITS.parsedFileBytes ? decodeBytes(readFileSync(path)) : "";
}
