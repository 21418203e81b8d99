import * as z from "zod";
import { success } from "../tool.ts";
import { optional } from "./define-tool.ts";
import { defineFileTool } from "./file-tool.ts";

export const deleteFile = defineFileTool({
  name: "delete_file",
  description: "Delete a file. A folder that is not empty needs recursive.",
  parameters: z.object({ path: z.string(), recursive: optional(z.boolean()) }),
  async run({ path, recursive = false }, { sandbox }) {
    await sandbox.remove(path, { recursive });
    return success(`Deleted ${path}.`);
  },
  display: () => ({ kind: "delete", label: "Delete", subject: "path" }),
  hooks: {
    arguments: ({ path }) => ({ TargetFile: path }),
    foreignNames: ["Delete", "apply_patch"],
    copilotName: "delete",
    patchVerb: "Delete",
  },
});
