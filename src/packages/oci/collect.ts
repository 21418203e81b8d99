import { readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { type AgentFolder, readAgentFiles, withVariables } from "../../bundle/agent-folder.ts";
import type { Finding } from "../../bundle/bundle.ts";
import { error } from "../../bundle/findings.ts";
import { dotenvTargets, entriesNamed, folderLayout, skillFileIn } from "../../bundle/folder-layout.ts";
import { readDotenv } from "../../bundle/folder-settings.ts";
import { IgnoreRules } from "../../bundle/git-ignore.ts";
import type { LocalFile } from "../../bundle/local-file.ts";
import { LOCK_NAME } from "../../bundle/lockfile.ts";
import { standIns } from "../../bundle/stand-in-variables.ts";
import { STRAY_NAMES, walkFolder } from "../../bundle/walk-folder.ts";
import { checkPackageFiles, readPackageFiles } from "../check-files.ts";
import { checkLock } from "../check-lock.ts";
import { Project } from "../project.ts";
import type { PackageFile } from "../source.ts";
import type { Kind } from "./artifact.ts";

/** A folder's files as they would be published. Findings name paths in the package. */
export interface Collected {
  kind: Kind;
  files: PackageFile[];
  findings: Finding[];
  dotenv: Record<string, string>;
  /** For an agent. */
  agent?: AgentFolder;
  onDisk(path: string): string;
}

export function collect(folder: string): Promise<Collected> {
  return skillFileIn(folder) ? collectSkill(realpathSync(folder)) : collectAgent(folder);
}

async function collectSkill(folder: string): Promise<Collected> {
  const excluded = [...entriesNamed(folder, /^tests$/i), ...dotenvTargets(folder)];
  const { files, findings } = walkFolder({ folder, project: folder, excluded, hasSkills: false });
  const onDisk = (path: string): string => join(folder, path);
  const { dotenv } = readDotenv({ root: folder, folders: [folder] }, []);
  return { kind: "skill", files: read(files), findings, dotenv, onDisk };
}

/** Whichever layout the folder has, the package is flat. */
async function collectAgent(folder: string): Promise<Collected> {
  const { root, agent: home } = folderLayout(folder);
  const saved = await readAgentFiles(folder);
  const agent = withVariables(saved, standIns(saved.yaml));
  const manifest = agent.manifestFile && join(root, agent.manifestFile);
  const hasErrors = agent.bundle.findings.some(({ severity }) => severity === "error");
  if (!hasErrors) await checkLock(agent);

  const onDisk = (path: string): string =>
    manifest && path === "agent.yaml" ? manifest : join(root, agent.onDisk(`/.agents/${path}`));
  const project = new Project(agent);
  const isInstalled = (path: string): boolean => project.managed.has(/^skills\/([^/]+)\//i.exec(path)?.[1] ?? "");
  const findings = agent.bundle.findings
    .map((finding) => ({ ...finding, file: relative(home, join(root, finding.file)) }))
    // An installed skill cannot be edited, so its author's faults of style are not held against the agent.
    .filter(({ severity, file }) => severity === "error" || !isInstalled(file));

  const files = read(agent.files.map((file) => ({ ...file, path: file.path.replace(/^\/(\.agents\/)?/, "") })));
  if (manifest && !hasErrors) files.push({ path: "agent.yaml", content: readFileSync(manifest), executable: false });
  // A run takes these even where git ignores them. They may not be published, and without them the agent would differ.
  const ownSkills = files.filter(({ path }) => /^skills\/.*\/skill\.md$/i.test(path) && !isInstalled(path));
  const ignored = [
    ...(manifest && isIgnored(dirname(manifest), basename(manifest)) ? ["agent.yaml"] : []),
    ...(project.lockText !== undefined && !files.some(({ path }) => path === LOCK_NAME) ? [LOCK_NAME] : []),
    ...ownSkills.map(({ path }) => path).filter((path) => isIgnored(onDisk(path).slice(0, -path.length - 1), path)),
  ];
  for (const path of ignored) {
    findings.push(error(path, 1, "Git ignores this, but it is part of the agent. Stop ignoring it, or move it out."));
  }
  return { kind: "agent", files, findings, dotenv: agent.dotenv, agent, onDisk };
}

/** A folder that is ignored whole is still the one that the user named. */
function isIgnored(folder: string, path: string): boolean {
  let rules = IgnoreRules.around(folder).withoutCatchAlls().withOwnFile();
  return path.split("/").some((name, index, names) => {
    const isFolder = index < names.length - 1;
    if (rules.ignores(name, isFolder)) return true;
    if (isFolder) rules = rules.enter(name).withOwnFile();
    return false;
  });
}

/** What a file manager or Python left behind differs between machines. */
function read(all: LocalFile[]): PackageFile[] {
  const own = all.filter(({ path }) => !path.split("/").some((name) => STRAY_NAMES.includes(name)));
  const files = readPackageFiles(own);
  checkPackageFiles(files);
  return files;
}
