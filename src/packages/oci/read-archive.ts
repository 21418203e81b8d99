import { Header } from "tar/header";
import { quoted } from "../../bundle/text.ts";
import { BerthError } from "../../protocol/errors.ts";
import { checkPackageFiles, checkPackageSize, PACKAGE_LIMITS } from "../check-files.ts";
import type { PackageFile } from "../source.ts";
import { BLOCK } from "./write-archive.ts";

/** The files, and for each its headers, path and padding. */
export const MAX_ARCHIVE_BYTES = PACKAGE_LIMITS.bytes + PACKAGE_LIMITS.files * 8 * BLOCK;

/** The files of a plain tar, checked. Each is a slice of the archive, so nothing can unfold into more than was sent. */
export function readArchive(archive: Buffer): PackageFile[] {
  if (archive[0] === 0x1f && archive[1] === 0x8b) throw refusal("it is compressed, which could hide its true size");
  const files: PackageFile[] = [];
  let longPath: string | undefined;
  for (let offset = 0; ; ) {
    const header = headerAt(archive, offset);
    if (header.nullBlock) break;
    const { type, size = 0, mode = 0 } = header;
    const content = archive.subarray(offset + BLOCK, offset + BLOCK + size);
    if (content.length !== size) throw refusal("it is cut short");
    offset += BLOCK + Math.ceil(size / BLOCK) * BLOCK;
    if (type === "ExtendedHeader") {
      longPath = pathIn(content);
      continue;
    }
    const path = longPath ?? header.path ?? "";
    longPath = undefined;
    if (type === "Directory") continue;
    if (type !== "File") {
      throw refusal(`${quoted(path, 200)} is ${/Link$/.test(type) ? "a link" : "not a regular file"}`);
    }
    checkPackageSize(files.push({ path, content, executable: (mode & 0o100) !== 0 }), 0);
  }
  checkPackageFiles(files);
  return files;
}

function headerAt(archive: Buffer, offset: number): Header {
  try {
    const header = new Header(archive, offset);
    if (header.nullBlock || header.cksumValid) return header;
  } catch {
    // Too few bytes are left, or a number is malformed.
  }
  throw refusal("it is cut short, or is not a tar");
}

/** Other pax records could give a file another size or content in another tool than here. */
function pathIn(records: Buffer): string {
  const [, length, path] = /^(\d+) path=([^\n]*)\n$/.exec(records.toString("utf8", 0, 8192)) ?? [];
  if (path !== undefined && Number(length) === records.length) return path;
  throw refusal("it has a sparse file, or other extended headers than a path");
}

function refusal(reason: string): BerthError {
  const message = `The package's archive was refused: ${reason}. Its author must publish it with \`berth publish\`.`;
  return new BerthError("invalid_request", message);
}
