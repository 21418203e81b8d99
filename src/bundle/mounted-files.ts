import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { BerthError } from "../protocol/errors.ts";
import type { Finding } from "./bundle.ts";
import { bothPlaces, error } from "./findings.ts";
import { dotenvTargets, entriesNamed, type FolderLayout, isFile, isFolder, MANIFEST_NAME } from "./folder-layout.ts";
import { agentPathsIn } from "./hooks/command-paths.ts";
import { mentionedIn } from "./hooks/fixed-files.ts";
import { LIMITS } from "./limits.ts";
import { isWithin, type LocalFile } from "./local-file.ts";
import { parseLock, readLockText } from "./lockfile.ts";
import { isParsedFile } from "./parse-bundle.ts";
import { hasScriptName, mayBeScript } from "./scripts.ts";
import { decodeText } from "./text.ts";
import { type LeftOutInput, walkFolder } from "./walk-folder.ts";

export interface MountedFile extends LocalFile {
  /** Relative to the root, and not by way of any link's target. */
  onDisk: string;
  /** What the sandbox gets in place of the bytes on disk. */
  content?: Uint8Array;
}

export interface Mount {
  files: MountedFile[];
  /** The entries at the top that would be mounted if there were no `.agents/`, when the agent is at the top. */
  besideAgent: string[];
  /** The ignored and `.env` files that are not mounted, relative to the root. */
  leftOut: LeftOutInput[];
}

/** What reading the folders has to say. */
interface Report {
  findings: Finding[];
  leftOut: LeftOutInput[];
}

/** Without one of these a run would quietly lose its rules, so leaving one out is an error. */
const ESSENTIAL = /^(agents\.md|hooks\.json)$/i;
const AT_TOP = /^(agents\.md|hooks\.json|skills)$/i;
const AT_TOP_OF_AGENT = /^(agents\.lock|workspace)$/i;
/** Any folder of skills may have these. They are part of no skill, so two of them are no conflict. */
const ABOUT_SKILLS = /^\/\.agents\/skills\/(\.|readme|licen|thumbs\.db)[^/]*$/i;

/** The files that enter the sandbox. `yaml` is agent.yaml, whose instructions may name some. */
export function mountedFiles(layout: FolderLayout, yaml: string, findings: Finding[]): Mount {
  const { root, folders, agent } = layout;
  const [first = root] = folders;
  const leftOut: LeftOutInput[] = [];
  const files = new Map(list(layout, first, { findings, leftOut }).map((file) => [file.path, file]));
  if (first === root) return { files: [...files.values()], besideAgent: [], leftOut };

  const top = filesAtTop(layout, yaml, { findings, leftOut });
  for (const file of top.files) {
    const twin = files.get(file.path);
    if (!twin) files.set(file.path, file);
    else if (twin.source !== file.source && !ABOUT_SKILLS.test(file.path))
      findings.push(bothPlaces(file.onDisk, twin.onDisk));
  }
  return { files: [...files.values()], besideAgent: agent === root ? top.besideAgent : [], leftOut };
}

/** Beside `.agents/` lies a project, of which only the agent's own files are taken, and whatever those name. */
function filesAtTop(layout: FolderLayout, yaml: string, report: Report): Omit<Mount, "leftOut"> {
  const { root, folders, agent } = layout;
  const untaken = new Set(
    readdirSync(root).filter((name) => name !== ".agents" && !folders.includes(join(root, name))),
  );
  // A project's AGENTS.md that points to its .agents/docs/ does not mean the docs/ at the top.
  const namedIn = (text: string): string[] =>
    agentPathsIn(text)
      .map((path) => path.replace(/[.!?\]]$/, ""))
      .filter((path) => !existsSync(join(root, path)))
      .map((path) => path.split("/")[2] ?? "");
  const own = [...untaken].filter((name) => AT_TOP.test(name) || (agent === root && AT_TOP_OF_AGENT.test(name)));
  let wanted = agent === root ? [...own, ...namedIn(yaml)] : own;
  const installed = lockedNames(root);
  // Somebody else's skill must not be able to ask for a part of the project.
  const isOwn = ({ onDisk, source }: MountedFile): boolean =>
    !isWithin(folders[0] ?? root, source) && !installed.has(/^skills\/([^/]+)/i.exec(onDisk)?.[1] ?? "");
  let files: MountedFile[] = [];
  while (wanted.some((name) => untaken.has(name))) {
    const only = wanted.filter((name) => untaken.delete(name));
    const listed = list(layout, root, report, only);
    // A project may have a folder of this name for something else.
    const hasSkills = listed.some(({ path }) => /\/skills?\.[^/]*$/i.test(path));
    const taken = listed.filter(({ path }) => hasSkills || !/^\/\.agents\/skills\//i.test(path));
    files = files.concat(taken);
    wanted = taken
      .filter((file) => isOwn(file) && mayNameFiles(file))
      .flatMap(({ source, onDisk }) => {
        const text = decodeText(readFileSync(source)) ?? "";
        const isScript = (hasScriptName(onDisk) || text.startsWith("#!")) && !/^skills\//i.test(onDisk);
        return [...namedIn(text), ...(isScript ? usedBy(text, root, [...untaken]) : [])];
      });
  }
  const besideAgent = [...untaken].filter((name) => !/^(\.|tests$)/i.test(name) && !MANIFEST_NAME.test(name));
  return { files, besideAgent: besideAgent.sort() };
}

/**
 * The entries at the top that a script reaches by a relative path or an import. A guard that lacks its list often
 * allows everything. Guards also name the folders that they protect, so a folder counts only for a file in it.
 */
function usedBy(script: string, root: string, names: string[]): string[] {
  const mentions = mentionedIn(script);
  const words = new Set(script.match(/[\p{L}\p{N}_.-]+/gu));
  const isUsed = (path: string): boolean => isFile(join(root, path)) && mentions({ path: `/.agents/${path}` });
  return names.filter((name) => {
    if (!isFolder(join(root, name))) return isUsed(name);
    const isNamed = words.has(name) || [...words].some((word) => word.startsWith(`${name}.`));
    return isNamed && readdirSync(join(root, name)).some((each) => isUsed(`${name}/${each}`));
  });
}

function mayNameFiles(file: LocalFile): boolean {
  return mayBeScript(file) || (isParsedFile(file.path) && file.size <= LIMITS.parsedFileBytes);
}

/** The files of one of the layout's folders, or of `only` some of its entries. */
function list(
  { root, folders, agent }: FolderLayout,
  folder: string,
  { findings, leftOut }: Report,
  only?: string[],
): MountedFile[] {
  const unmounted = [...entriesNamed([folder, agent], /^tests$/i), ...entriesNamed(folders, MANIFEST_NAME)];
  const excluded = [...unmounted, ...dotenvTargets(folders)];
  const walk = walkFolder({ folder, project: root, excluded, only, hasSkills: true, installed: lockedNames(folder) });

  const onDisk = (path: string): string => relative(root, join(folder, path));
  for (const finding of walk.findings) {
    const severity = ESSENTIAL.test(finding.file) ? "error" : finding.severity;
    findings.push({ ...finding, severity, file: onDisk(finding.file) });
  }
  for (const { path, reason } of walk.leftOut) {
    // Other credentials are findings, and nobody expects the agent to get its own .git.
    if (reason === "ignored" || /(^|\/)\.env[^/]*\/?$/i.test(path)) leftOut.push({ path: onDisk(path), reason });
  }
  for (const name of walk.ignoredAtTop.filter((each) => ESSENTIAL.test(each))) {
    const message = `Git ignores this file, so it is not mounted. Add the line !${name} to a .gitignore beside it.`;
    findings.push(error(onDisk(name), 1, message));
  }
  return walk.files.map((file) => ({
    ...file,
    onDisk: onDisk(file.path),
    path: `/.agents/${file.path}`.replace(/^\/\.agents\/workspace\//i, "/workspace/"),
  }));
}

/** What is wrong with a lock is for its own check to say. */
function lockedNames(folder: string): Set<string> {
  try {
    return new Set(parseLock(readLockText(folder)).map(({ name }) => name));
  } catch (cause) {
    if (cause instanceof BerthError) return new Set();
    throw cause;
  }
}
