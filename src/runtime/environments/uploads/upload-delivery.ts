import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { isBundlePath } from "../../../bundle/parse-bundle.ts";
import type { EnvironmentFile } from "../../../protocol/environment-files.ts";
import { BerthError } from "../../../protocol/errors.ts";
import type { SandboxPool } from "../../../disks/disks.ts";
import type { FileEntry, Sandbox } from "../../../sandbox/sandbox.ts";
import type { EnvironmentStore } from "../../../store/environment-store.ts";
import { type Bundles, type KeptFile, keepFiles, reopen } from "../../agents/bundles.ts";
import type { Environments } from "../environments.ts";
import { mendScripts } from "../mend-scripts.ts";
import { placeFiles } from "../place-files.ts";
import { fileView } from "../files/file-entries.ts";
import type { Place } from "../files/files.ts";

/** Where an upload's own disk has the bytes that came, and what is extracted from them. */
export const RECEIVED = "/received";
const EXTRACTED = "/extracted";

export const MB = 1024 * 1024;
export const MAX_MEMBERS = 100_000;
/** An archive may grow to the larger of these. */
export const EXPANSION = { bytes: 256 * MB, times: 200 };

export interface UploadTarget extends Place {
  overwrite: boolean;
  extract: boolean;
}

export interface UploadParts {
  environments: Environments;
  store: EnvironmentStore;
  bundles: Bundles;
  pool: SandboxPool;
  maxBytes: number;
}

/** Moves a complete upload from its own disk into the environment: all of it, or nothing. */
export async function deliver(
  { environments, store, bundles, pool, maxBytes }: UploadParts,
  disk: string,
  target: UploadTarget,
  signal?: AbortSignal,
): Promise<EnvironmentFile[]> {
  const { project, environment: id, path, overwrite, extract } = target;
  const lease = await pool.lease(disk, signal);
  const { files, agentFiles } = await inspect(lease.sandbox, target, maxBytes).finally(lease.release);

  const { record, sandbox: starting, release } = await environments.open({ project, id }, { signal });
  try {
    const sandbox = await starting;
    const bytes = files.reduce((sum, { size }) => sum + size, 0);
    if (bytes > MB && bytes + (await pool.measure(id)).bytes > maxBytes) {
      const message = `The upload would take the environment over its ${maxBytes / MB} MB. Delete files first.`;
      throw new BerthError("payload_too_large", message);
    }
    const supplied = (await followSkillsLink(sandbox, agentFiles)).map(reopen);
    const bundleDigest = await bundles.save(project, supplied, { earlier: record.bundleDigest });
    await sandbox.receive({ member: extract ? EXTRACTED : RECEIVED, path, overwrite }, await pool.snapshot(disk));
    await mendScripts(sandbox, agentFiles);
    await store.update(id, { bundleDigest });
    if (supplied.length > 0) await placeFiles(sandbox, []);
    return files.map(fileView);
  } finally {
    await release();
  }
}

/** The agent's files are read here, where no agent has ever run. */
async function inspect(
  sandbox: Sandbox,
  { path, extract }: UploadTarget,
  diskBytes: number,
): Promise<{ files: FileEntry[]; agentFiles: KeptFile[] }> {
  const received = await sandbox.stat(RECEIVED);
  let staged = [received];
  if (extract) {
    const maxBytes = Math.min(diskBytes, Math.max(EXPANSION.bytes, received.size * EXPANSION.times));
    await sandbox.extract({ archive: RECEIVED, folder: EXTRACTED, maxBytes, maxMembers: MAX_MEMBERS });
    const entries = await sandbox.list(EXTRACTED, { recursive: true, limit: MAX_MEMBERS });
    staged = entries.filter(({ type }) => type === "file");
  }
  const files = staged.map((file) => ({
    ...file,
    path: extract ? posix.join(path, file.path.slice(EXTRACTED.length)) : path,
    read: async () => buffer(await sandbox.read(file.path)),
  }));
  return { files, agentFiles: await keepFiles(files.filter((file) => isBundlePath(file.path))) };
}

/** Where /skills is a link, a skill uploaded there must replace the one in /.agents/skills, not stand beside it. */
async function followSkillsLink(sandbox: Sandbox, files: KeptFile[]): Promise<KeptFile[]> {
  if (!files.some(({ path }) => path.startsWith("/skills/"))) return files;
  const top = await sandbox.list("/", { recursive: false, limit: MAX_MEMBERS });
  if (!top.some(({ path, type }) => path === "/skills" && type === "link")) return files;
  return files.map((file) => ({ ...file, path: file.path.replace(/^\/skills\//, "/.agents/skills/") }));
}
