import { rmSync } from "node:fs";
import { mkdir, realpath, rm } from "node:fs/promises";
import { join, posix } from "node:path";
import type { Readable } from "node:stream";
import { partialPath, removePartials } from "../durability/partial-files.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";
import { flushFilesystem } from "../sandbox/drivers/local/host/system.ts";
import { findAgentChanges } from "./export-files-agents.ts";
import { type Evidence, findEvidence, foldersOf } from "./export-files-evidence.ts";
import { OutputFolder } from "./export-files-folder.ts";
import type { ExportRecord } from "./export-files-record.ts";
import { isGitName, type Staged, Staging } from "./export-files-staging.ts";
import { type LeftOut, type Omission, summarise } from "./left-out.ts";
import { warn } from "./progress.ts";

export interface ExportOptions {
  overwrite: boolean;
  record: ExportRecord;
  /** Also takes installed packages and caches. */
  everything?: boolean;
  required?: RequiredFiles;
  /** The folder of the agent that made the files. */
  agent?: string;
}

/** Files that come back whatever the archive holds, and the way to get one of them as a tar. */
interface RequiredFiles {
  paths: string[];
  fetch(path: string): Promise<Readable>;
}

interface Choice {
  work: [path: string, member: Staged][];
  omissions: Omission[];
}

/** Every path is relative to the folder. */
export interface ExportResult {
  /** Files and links. Includes those that were already there and the same. */
  written: string[];
  /** Work that could not be saved. */
  kept: { path: string; reason: string }[];
  /** What was not meant to be saved. */
  left_out: LeftOut[];
}

/** These are in a snapshot as soon as a file has come and gone in them. */
const STANDARD_FOLDER = /^(tmp|root|usr|var(\/tmp)?|etc|run|workspace|\.agents)$/;

/** Copies the agent's work from an untrusted snapshot into a folder. A broken archive changes nothing there. */
export async function exportFiles(archive: Readable, given: string, options: ExportOptions): Promise<ExportResult> {
  const drafts = await makeStaging(given).catch((error: unknown) => {
    archive.destroy();
    throw error;
  });
  const folder = await realpath(given);
  const { record, overwrite, everything, required, agent } = options;
  try {
    const staging = new Staging(drafts);
    await staging.read(archive);
    const evidence = everything ? new Map() : await findEvidence(staging.members);
    if (required) await addRequired(staging, evidence, required);
    const choice = choose(staging.members, evidence, everything);
    const output = new OutputFolder(folder, staging.members, await record.read(folder), overwrite);
    const paths = choice.work.map(([path]) => path);
    const barred = await findAgentChanges(folder, paths, [...output.saved.keys()], agent);
    // Content is on the disk before it gets its name, or a power cut could leave an empty file in place of a good one.
    await flush(folder);
    const result = await save(staging, output, choice, barred);
    await record.write(folder, output.saved).catch((error: unknown) => {
      warn(`Berth could not note what it saved (${messageOf(error)}), so replacing these files will need --overwrite.`);
    });
    return result;
  } finally {
    await rm(drafts, { recursive: true, force: true });
    await flush(folder);
  }
}

/** Finds out before a run, not after it, that its files could not be saved. */
export async function checkExportFolder(folder: string): Promise<void> {
  await rm(await makeStaging(folder), { recursive: true });
}

async function makeStaging(folder: string): Promise<string> {
  try {
    await mkdir(folder, { recursive: true });
    removePartials(folder);
    const staging = partialPath(join(folder, ".export"));
    await mkdir(staging, { mode: 0o700 });
    return staging;
  } catch (error) {
    throw new BerthError("invalid_request", `Cannot write to ${folder}: ${messageOf(error)}. Choose another folder.`);
  }
}

/** One call for the whole file system costs far less than one for each file. */
async function flush(folder: string): Promise<void> {
  await flushFilesystem(folder).catch((error: unknown) => {
    const message = `The files in ${folder} could not be written to its disk: ${messageOf(error).trim()}. The environment still has them.`;
    throw new BerthError("failed_precondition", message);
  });
}

/** A required file may be among the packages, unchanged by this run, or behind a link. */
async function addRequired(
  staging: Staging,
  evidence: Map<string, Evidence>,
  { paths, fetch }: RequiredFiles,
): Promise<void> {
  const { members, refused } = staging;
  for (const path of paths.map((each) => posix.resolve("/", each).slice(1))) {
    evidence.delete(path);
    if (members.get(path)?.type === "file") continue;
    await staging.read(await fetch(`/${path}`), path);
    if (members.get(path)?.type === "git") refused.push({ path, reason: "Berth never writes into a .git" });
    // It is saved under the path that was asked for, so a link along that path gives way to a folder.
    for (const folder of foldersOf(path).map((each) => each.slice(0, -1))) {
      if (members.get(folder)?.type === "link") members.set(folder, { type: "unsafe link" });
    }
  }
}

function choose(members: Map<string, Staged>, evidence: Map<string, Evidence>, everything = false): Choice {
  const parents = new Set([...members.keys()].map((path) => posix.dirname(path)));
  const choice: Choice = { work: [], omissions: [] };
  for (const [path, member] of members) {
    // Such a folder is made when something is saved in it.
    if (parents.has(path) && (member.type === "folder" || member.type === "git")) continue;
    const omission = omissionOf(path, member, evidence);
    if (member.type === "folder" && (omission || (!everything && STANDARD_FOLDER.test(path)))) continue;
    if (omission) choice.omissions.push(omission);
    else choice.work.push([path, member]);
    if (omission && member.type === "file") rmSync(member.draft);
  }
  return choice;
}

function omissionOf(path: string, member: Staged, evidence: Map<string, Evidence>): Omission | undefined {
  if (member.type === "git") {
    return { reason: "git", path: foldersOf(path).find((folder) => isGitName(posix.basename(folder))) ?? path };
  }
  // A link to a package's file, as in a `bin` folder, would only dangle.
  const found =
    evidence.get(path) ?? (member.type === "link" ? evidence.get(posix.join(path, "..", member.target)) : undefined);
  if (found) return { reason: found.reason, path: evidence.has(path) ? found.root : path };
  if (member.type === "unsafe link") return { reason: "link", path };
  return member.type === "special" ? { reason: "special", path } : undefined;
}

async function save(
  staging: Staging,
  output: OutputFolder,
  { work, omissions }: Choice,
  barred: Map<string, string>,
): Promise<ExportResult> {
  const written: string[] = [];
  const kept = staging.refused;
  // Links come last, so that each is judged by the folder as it will be.
  for (const [path, member] of work.sort(([, a], [, b]) => Number(a.type === "link") - Number(b.type === "link"))) {
    try {
      if (barred.has(path)) {
        if (!(await output.holds(path, member))) throw new Error(barred.get(path));
      } else if (member.type === "file") await output.placeFile(path, member);
      else if (member.type !== "link") await output.makeFolders(`${path}/`);
      else if (await output.isSafeLink(path, member.target))
        await output.placeLink(path, member.target, staging.newDraft());
      else {
        omissions.push({ reason: "link", path });
        continue;
      }
      if (member.type !== "folder") written.push(path);
    } catch (error) {
      kept.push({ path, reason: messageOf(error) });
    }
  }
  return { written, kept, left_out: summarise(omissions) };
}
