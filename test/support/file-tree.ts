import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** A temporary folder with these files and links, removed when the test ends. */
export function fileTree(entries: Record<string, string | Uint8Array | { link: string }> = {}): string {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "berth-tree-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, entry] of Object.entries(entries)) {
    const path = join(root, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof entry === "object" && "link" in entry) symlinkSync(entry.link, path);
    else writeFileSync(path, entry);
  }
  return root;
}
