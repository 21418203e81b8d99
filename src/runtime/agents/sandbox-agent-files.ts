import { buffer } from "node:stream/consumers";
import type { BundleFile } from "../../bundle/bundle.ts";
import { isBundlePath } from "../../bundle/parse-bundle.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { FileEntry, Sandbox } from "../../sandbox/sandbox.ts";

export const MAX_ENTRIES = 50_000;
/** A link to a folder can lead back to itself. */
const MAX_LINK_DEPTH = 3;

/** The agent's files as they are in a sandbox now. Links resolve inside the sandbox, never on the host. */
export async function agentFilesIn(sandbox: Sandbox): Promise<BundleFile[]> {
  const files: BundleFile[] = [];
  let seen = 0;

  async function visit(entry: FileEntry, linkDepth: number): Promise<void> {
    const { path } = entry;
    if (!isBundlePath(path) && !isBundlePath(`${path}/file`)) return;
    if (++seen > MAX_ENTRIES) {
      throw new BerthError("invalid_request", `/.agents holds over ${MAX_ENTRIES} files. Move data to /workspace.`);
    }
    if (entry.type === "link" && linkDepth < MAX_LINK_DEPTH) {
      const target = await sandbox.stat(path).catch(() => undefined);
      if (target) await visit({ ...target, path }, linkDepth + 1);
    } else if (entry.type === "directory" && !/\/(\.git|node_modules)$/.test(path)) {
      await visitFolder(path, linkDepth);
    } else if (entry.type === "file") {
      files.push({
        path,
        size: entry.size,
        read: async () => buffer(await sandbox.read(path, { length: entry.size })),
      });
    }
  }

  async function visitFolder(path: string, linkDepth: number): Promise<void> {
    for (const entry of await sandbox.list(path, { recursive: false, limit: MAX_ENTRIES })) {
      await visit(entry, linkDepth);
    }
  }

  await visitFolder("/", 0);
  return files;
}
