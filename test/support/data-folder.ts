import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { removeTree } from "../../src/sandbox/drivers/local/host/system.ts";
import { shareBaseImages } from "./sandbox.ts";

export function dataFolder() {
  const path = mkdtempSync(join(tmpdir(), "berth-data-"));
  // `berth test` keeps its bases under scratch/.
  for (const name of ["sandboxes", "scratch"]) shareBaseImages(join(path, name));
  return { path, remove: () => removeTree(path) };
}
