import { type ArchiveEntry, archiveOf } from "../../bundle/local-files.ts";
import { BerthError } from "../../protocol/errors.ts";
import { type Sandbox, SandboxError } from "../../sandbox/sandbox.ts";

/**
 * Agents' instructions spell the same folders in several ways, and these links make each work. They replace nothing
 * but an empty /workspace, and are relative so that they stay true in a download.
 */
const LINK_ALIASES = `cd /; [ -d .agents ] || exit 0
[ -e .agents/workspace ] || ln -s ../workspace .agents/workspace
[ -L .agents/workspace ] || { rmdir workspace && ln -s .agents/workspace workspace; }
[ -e skills ] || [ ! -d .agents/skills ] || ln -s .agents/skills skills`;

/** Writes the files that a client supplied. */
export async function placeFiles(sandbox: Sandbox, files: ArchiveEntry[]): Promise<void> {
  try {
    await sandbox.unpack("/", archiveOf(files));
  } catch (cause) {
    if (!(cause instanceof SandboxError && /^E(NOTEMPTY|NOTDIR|ISDIR|EXIST)$/.test(cause.code))) throw cause;
    const message = `A file cannot be put in place: ${cause.message}. Give it a path that is no folder and not inside a file.`;
    throw new BerthError("invalid_request", message, { cause });
  }
  await sandbox.exec({ argv: ["sh", "-c", LINK_ALIASES], timeoutMs: 60_000, maxOutputBytes: 1000, isUnseen: true });
}
