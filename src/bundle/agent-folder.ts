import { readFileSync, statSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { BerthError, messageOf } from "../protocol/errors.ts";
import type { Bundle, Finding } from "./bundle.ts";
import { sortFindings } from "./findings.ts";
import { type FolderLayout, folderLayout } from "./folder-layout.ts";
import { type FolderSettings, readFolderSettings } from "./folder-settings.ts";
import { programsOf } from "./hooks/command-paths.ts";
import { commandsOf } from "./hooks/policy.ts";
import { asBundleFile } from "./local-file.ts";
import { type Manifest, parseManifest } from "./manifest.ts";
import type { Variables } from "./manifest-values.ts";
import { type Mount, type MountedFile, mountedFiles } from "./mounted-files.ts";
import { parseBundle } from "./parse-bundle.ts";
import { asUnixText, mayBeScript, mendScript } from "./scripts.ts";
import { unreadFiles } from "./unread-files.ts";

/** An agent as it is on disk, before the variables of its agent.yaml are filled in. */
export interface AgentFiles extends FolderSettings, Mount {
  root: string;
  /** Its findings name paths on disk, relative to `root`, and include those about links and misnamed files. */
  bundle: Bundle;
  /** Where a file under `/.agents` lies, relative to `root`. */
  onDisk(path: string): string;
}

export interface AgentFolder extends AgentFiles {
  name: string;
  manifest: Manifest;
}

/** Reads an agent from disk. `${NAME}` in agent.yaml comes from the folder's .env, then from `variables`. */
export async function loadAgentFolder(folder: string, variables: Variables): Promise<AgentFolder> {
  const files = await readAgentFiles(folder);
  return withVariables(files, { ...variables, ...files.dotenv });
}

/** Fills in agent.yaml from `variables` alone, and adds its findings. */
export function withVariables(files: AgentFiles, variables: Variables): AgentFolder {
  const { root, bundle, manifestFile, yaml } = files;
  const { manifest, findings } = parseManifest(manifestFile ?? "", yaml, variables);
  const name = bundle.name ?? manifest.id ?? basename(root);
  return { ...files, name, manifest, bundle: { ...bundle, findings: sortFindings([...bundle.findings, ...findings]) } };
}

export async function readAgentFiles(folder: string): Promise<AgentFiles> {
  try {
    return await read(folderLayout(folder));
  } catch (cause) {
    if (!(cause instanceof Error && "syscall" in cause)) throw cause;
    const message = `Cannot read the agent in ${folder} (${messageOf(cause)}). Check its permissions.`;
    throw new BerthError("failed_precondition", message, { cause });
  }
}

async function read(layout: FolderLayout): Promise<AgentFiles> {
  const { root, agent } = layout;
  const findings: Finding[] = [];
  const settings = readFolderSettings(layout, findings);
  const mount = mountedFiles(layout, settings.yaml, findings);
  const { files } = mount;
  const bundle = await parseBundle(files.map(asBundleFile));
  makeRunnable(files, bundle);

  const places = new Map(files.map((file) => [file.path, file.onDisk]));
  const onDisk = (path: string): string => places.get(path) ?? relative(root, join(agent, relative("/.agents", path)));
  const unread = await unreadFiles(layout, bundle);
  // The bundle has seen those near misses that are mounted, but not what lies beside them on disk.
  const parsed = bundle.findings
    .map((finding) => ({ ...finding, file: onDisk(finding.file) }))
    .filter(({ file }) => !unread.some((finding) => finding.file === file));
  const all = [...findings, ...unread, ...parsed];
  return { ...settings, ...mount, root, bundle: { ...bundle, findings: all }, onDisk };
}

function makeRunnable(files: MountedFile[], { hooks }: Bundle): void {
  const programs = commandsOf(hooks?.rules ?? []).flatMap(({ command }) => programsOf(command));
  const fixed = new Set(hooks?.fixed);
  for (const file of files.filter((each) => mayBeScript(each) || fixed.has(each.path))) {
    const bytes = readFileSync(file.source);
    const script = mendScript(file.path, bytes);
    const content = fixed.has(file.path) ? asUnixText(bytes) : script?.content;
    if (content) Object.assign(file, { content, mode: file.mode | ((script?.mode ?? 0) & 0o111) });
    // A guard runs as its author left it, without the execute bit that other scripts are given.
    if (programs.includes(file.path)) file.mode = statSync(file.source).mode & 0o777;
  }
}
