import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { checkPackageFiles } from "./check-files.ts";
import { isExecutable } from "./content-hash.ts";
import type { PackageFile } from "./source.ts";
import { transact } from "./transaction.ts";

/** Makes `folder` hold exactly these files, replacing whatever it held. On any failure it stays as it was. */
export async function writePackage(folder: string, files: PackageFile[]): Promise<void> {
  checkPackageFiles(files);
  transact(dirname(folder), [{ path: folder, make: (staged) => writeFiles(staged, files) }]);
}

/** Into a new folder. The files must have passed `checkPackageFiles`. */
export function writeFiles(folder: string, files: PackageFile[]): void {
  mkdirSync(folder);
  for (const file of files) {
    const path = join(folder, file.path);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, file.content, { flag: "wx", mode: isExecutable(file) ? 0o777 : 0o666 });
  }
}
