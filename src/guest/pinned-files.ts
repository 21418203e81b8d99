import { readdirSync, rmSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { errno } from "./failure.ts";
import { type PinnedFile, PRISTINE_ROOT } from "./messages.ts";
import { restoreFile, restoreFolder } from "./restore-file.ts";

/** Puts each file back in its place and in the pristine copy. Only the copy loses what was added beside them. */
export function restorePinnedFiles(files: PinnedFile[]): void {
  const copied = new Set<string>();
  for (const { path } of files) {
    if (path === "/" || resolve(path) !== path) throw errno("EINVAL", `${path} is not the absolute path of a file.`);
    for (let part = path; part !== "/"; part = dirname(part)) copied.add(PRISTINE_ROOT + part);
  }
  restoreFolder(PRISTINE_ROOT);
  removeAllBut(copied, PRISTINE_ROOT);
  for (const { path, content, mode } of files) {
    const bytes = Buffer.from(content, "base64");
    for (const target of [path, PRISTINE_ROOT + path]) restoreFile(target, bytes, mode & 0o7777);
  }
}

function removeAllBut(kept: Set<string>, folder: string): void {
  // As bytes, because a name need not be UTF-8.
  for (const entry of readdirSync(folder, { withFileTypes: true, encoding: "buffer" as BufferEncoding })) {
    const bytes = Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(entry.name)]);
    const path = bytes.toString();
    if (!kept.has(path)) rmSync(bytes, { recursive: true, force: true });
    else if (entry.isDirectory()) removeAllBut(kept, path);
  }
}
