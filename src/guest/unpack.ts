import * as fs from "node:fs";
import { dirname, isAbsolute, resolve } from "node:path";
import { hasCode } from "../protocol/errors.ts";
import { DamagedTar, FILE_TYPES, type TarMember, tarMembers, writeMember } from "../protocol/read-tar.ts";
import { errno } from "./failure.ts";

// Tar's own extractors do not fit: one queues small files without limit, the other misses a short write on a full disk.

export async function unpack(folder: string, archive: AsyncIterable<Buffer>): Promise<void> {
  fs.mkdirSync(folder, { recursive: true });
  const root = fs.realpathSync(folder);
  const folders: Folder[] = [];
  try {
    for await (const member of tarMembers(archive)) {
      const path = locate(root, member.path);
      const { type, mode, mtime, linkpath = "" } = member;
      if (type === "Directory") {
        // A folder that exists keeps its mode, as /tmp must, and a link to one stays a link, as /bin must.
        const exists = isFolder(path);
        if (!exists) fs.mkdirSync(vacate(path));
        folders.push({ path, mode: exists ? undefined : mode, mtime });
      } else if (type === "SymbolicLink") {
        fs.symlinkSync(linkpath, vacate(path));
        if (mtime) fs.lutimesSync(path, mtime, mtime);
      } else if (type === "Link") fs.linkSync(locate(root, linkpath), vacate(path));
      else if (FILE_TYPES.includes(type)) await writeMember(vacate(path), member, mode ?? 0o644);
      else throw errno("EINVAL", `The archive's member ${member.path} is not a file, folder or link.`);
    }
  } catch (error) {
    if (!(error instanceof DamagedTar)) throw error;
    throw errno(
      "EINVAL",
      error.isCutShort ? "The archive is cut short: it has no end marker." : "The archive is damaged.",
    );
  }
  // This comes last, because filling a folder changes its time and needs its write permission.
  for (const each of folders.reverse()) finishFolder(each);
}

type Folder = Pick<TarMember, "path" | "mode" | "mtime">;

function finishFolder({ path, mode, mtime }: Folder): void {
  if (mode !== undefined) fs.chmodSync(path, mode);
  try {
    if (mtime) fs.utimesSync(path, mtime, mtime);
  } catch (error) {
    // The folder may be the base image's.
    if (!hasCode(error, "EPERM", "EACCES", "EROFS")) throw error;
  }
}

function locate(root: string, member: string): string {
  if (isAbsolute(member) || member.split("/").includes("..")) {
    throw errno("EINVAL", `The archive's member ${member} lies outside its folder.`);
  }
  return resolve(root, member);
}

/** Makes room for a new member. A folder with something in it is never given up for one. */
function vacate(path: string): string {
  const old = fs.lstatSync(path, { throwIfNoEntry: false });
  if (!old) fs.mkdirSync(dirname(path), { recursive: true });
  else if (old.isDirectory()) fs.rmdirSync(path);
  else fs.unlinkSync(path);
  return path;
}

export function isFolder(path: string): boolean {
  return fs.existsSync(path) && fs.statSync(path).isDirectory();
}
