import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { removeTree } from "../../src/sandbox/drivers/local/host.ts";
import { shareBaseImages } from "./sandbox.ts";

export function dataFolder() {
  const path = mkdtempSync(join(tmpdir(), "berth-data-"));
  shareBaseImages(join(path, "sandboxes"));
  return { path, remove: () => removeTree(path) };
}
