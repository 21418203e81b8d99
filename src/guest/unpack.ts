import { once } from "node:events";
import { statSync } from "node:fs";
import { chmod, mkdir, realpath, utimes } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import type { ReadEntry } from "tar";
import { Unpack } from "tar/unpack";
import { errno } from "./failure.ts";

const UMASK = 0o022;

export async function unpack(folder: string, archive: AsyncIterable<Buffer>): Promise<void> {
  await mkdir(folder, { recursive: true });
  const cwd = await realpath(folder);
  const folderTimes = new Map<string, Date>();
  const maskedModes = new Map<string, number>();
  let members = 0;
  const failure = new AbortController();

  const admit = ({ path, type, mtime, mode = 0 }: ReadEntry): boolean => {
    if (isAbsolute(path) || path.split("/").includes("..")) {
      failure.abort(errno("EINVAL", `The archive's member ${path} lies outside its folder.`));
    }
    if (failure.signal.aborted) return false;
    members++;
    const target = join(cwd, path);
    if (type === "File" && mode & UMASK) maskedModes.set(target, mode);
    else maskedModes.delete(target);
    if (type !== "Directory") return true;
    if (mtime) folderTimes.set(target, mtime);
    // A folder that exists stays as it is: /tmp keeps its mode, and /bin stays a link.
    return !isFolder(target);
  };

  const extractor = new Unpack({
    cwd,
    strict: true,
    // Links may point anywhere: the sandbox is the boundary.
    preservePaths: true,
    preserveOwner: false,
    unlink: true,
    chmod: true,
    processUmask: UMASK,
    filter: (_path, entry) => admit(entry as ReadEntry),
  });
  let sawEndMarker = false;
  let closed = false;
  extractor.on("error", (error) => failure.abort(error));
  extractor.on("eof", () => (sawEndMarker = true));
  extractor.on("close", () => (closed = true));

  try {
    const { signal } = failure;
    for await (const chunk of archive) {
      // Tar would buffer whatever follows the marker.
      if (!sawEndMarker && !extractor.write(chunk) && !sawEndMarker) await once(extractor, "drain", { signal });
      signal.throwIfAborted();
    }
    // Tar takes an archive with no members for a broken one.
    if (sawEndMarker && members === 0) return;
    extractor.end();
    if (!closed) await once(extractor, "close", { signal });
    signal.throwIfAborted();
  } catch (error) {
    throw failure.signal.reason ?? error;
  }
  if (!sawEndMarker) throw errno("EINVAL", "The archive is cut short: it has no end marker.");
  for (const [path, mode] of maskedModes) await chmod(path, mode);
  // Last, because writing into a folder changes its time.
  for (const [path, time] of folderTimes) await utimes(path, time, time).catch(() => {});
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
