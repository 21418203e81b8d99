import { isExecutable, sortByPath } from "../content-hash.ts";
import type { PackageFile } from "../source.ts";

export const BLOCK = 512;

/**
 * A tar that depends on the files' paths, contents and execute bits alone. It is not compressed, and its headers are
 * written here, since neither zlib nor a tar library promises the same bytes from one version to the next.
 */
export function writeArchive(files: PackageFile[]): Buffer {
  const members = sortByPath(files).flatMap((file) => {
    const fits = /^[ -~]{1,100}$/.test(file.path);
    const name = fits ? file.path : file.path.replace(/[^\w.]/g, "_").slice(-100);
    const own = member(name, "0", isExecutable(file) ? 0o755 : 0o644, file.content);
    return fits ? own : [...member("PaxHeader", "x", 0o644, pathRecord(file.path)), ...own];
  });
  return Buffer.concat([...members, Buffer.alloc(2 * BLOCK)]);
}

function member(name: string, type: string, mode: number, content: Uint8Array): Uint8Array[] {
  const header = Buffer.alloc(BLOCK);
  const octal = (value: number, digits: number): string => `${value.toString(8).padStart(digits, "0")}\0`;
  const [owner, time, blankChecksum] = [octal(0, 7), octal(0, 11), " ".repeat(8)];
  header.write(name);
  header.write(octal(mode, 7) + owner + owner + octal(content.length, 11) + time + blankChecksum + type, 100);
  header.write("ustar\x0000", 257);
  const checksum = header.reduce((sum, byte) => sum + byte, 0);
  header.write(octal(checksum, 6), 148);
  return [header, content, Buffer.alloc(-content.length & (BLOCK - 1))];
}

/** A pax record starts with its own length, digits included. */
function pathRecord(path: string): Buffer {
  const rest = Buffer.byteLength(` path=${path}\n`);
  const length = rest + String(rest + String(rest).length).length;
  return Buffer.from(`${length} path=${path}\n`);
}
