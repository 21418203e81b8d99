import * as z from "zod";
import type { FileEntry } from "../../sandbox/sandbox.ts";
import { success } from "../tool.ts";
import { optional } from "./define-tool.ts";
import { defineFileTool } from "./file-tool.ts";

export const MAX_ENTRIES = 500;
export const MAX_LENGTH = 32_000;

export const listFiles = defineFileTool({
  name: "list_files",
  description: "List a folder's files, with sizes, and its subfolders.",
  parameters: z.object({ path: z.string(), recursive: optional(z.boolean()) }),
  async run({ path, recursive = false }, { sandbox }) {
    const target = await sandbox.stat(path || "/");
    if (target.type !== "directory") return success(describe(target));
    const entries = await sandbox.list(path || "/", { recursive, limit: MAX_ENTRIES + 1 });
    if (entries.length === 0) return success(`${target.path} is empty.`);

    let length = 0;
    const lines = entries
      .slice(0, MAX_ENTRIES)
      .map(describe)
      .filter((line) => {
        length += line.length;
        return length <= MAX_LENGTH;
      })
      .sort();
    if (lines.length < entries.length) {
      lines.push(`[Only ${lines.length} entries are shown. List a subfolder, or use find in code_execution.]`);
    }
    return success(lines.join("\n"));
  },
  isParallelSafe: true,
  display: () => ({ kind: "list", label: "List", subject: "path" }),
  renamed: { name: "list_dir", arguments: ({ path }) => ({ DirectoryPath: path }) },
  hooks: {
    foreignNames: ["Glob", "LS", "list_directory", "list_dir"],
    copilotName: "glob",
    foreignInputs: ({ path }) => [{ dir_path: path, pattern: "*" }],
  },
});

/** Paths are absolute, so that the model can pass them on as they are. */
function describe({ path, type, size }: FileEntry): string {
  const name = /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
  return name + { file: ` (${size} bytes)`, directory: "/", link: " (link)", other: " (special file)" }[type];
}
