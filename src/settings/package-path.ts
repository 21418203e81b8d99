import { fileURLToPath } from "node:url";

/** The absolute path of a file that ships with Berth, given relative to the package root. */
export function packagePath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}
