import { buffer } from "node:stream/consumers";
import { type Sandbox, SandboxError } from "../../sandbox/sandbox.ts";
import { failure } from "../tool.ts";
import type { ToolDefinition } from "./define-tool.ts";

const NO_SPACE = "cannot be written: the sandbox's disk is full. Delete files that are not needed, then try again.";

const EXPLANATIONS: Record<string, string> = {
  ENOENT: "does not exist. Relative paths start at /. Use list_files to see what is there.",
  EISDIR: "is a folder. Name a file in it; list_files shows them.",
  ENOTDIR: "is not a folder, or lies below something that is not. Use list_files on its parent.",
  ENOTEMPTY: "is a folder that is not empty. Set recursive to true to delete it with all that it holds.",
  EROFS: "is read-only. Work in /workspace instead.",
  ENOSPC: NO_SPACE,
  EDQUOT: NO_SPACE,
};

/** Defines a tool that works on `path`, and turns the usual errors into what to try next. */
export function defineFileTool<Arguments extends { path: string }>(
  tool: ToolDefinition<Arguments, never>,
): ToolDefinition<Arguments, never> {
  return {
    ...tool,
    isFileTool: true,
    async run(args, context) {
      try {
        return await tool.run(args, context);
      } catch (error) {
        const explanation = error instanceof SandboxError && EXPLANATIONS[error.code];
        if (!explanation) throw error;
        const text = explanation.replace("start at /.", () => `start at ${context.workingFolder ?? "/"}.`);
        return failure(`${args.path || "An empty path"} ${text}`);
      }
    },
  };
}

export async function readStart(sandbox: Sandbox, path: string, length: number): Promise<Buffer> {
  return buffer(await sandbox.read(path, { length }));
}
