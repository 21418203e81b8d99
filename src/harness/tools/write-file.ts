import * as z from "zod";
import { success } from "../tool.ts";
import { defineFileTool } from "./file-tool.ts";

export const writeFile = defineFileTool({
  name: "write_file",
  description:
    "Create a text file, or replace all of one. Missing folders are created. To change part of a file, use edit_file.",
  parameters: z.object({ path: z.string(), content: z.string() }),
  async run({ path, content }, { sandbox }) {
    await sandbox.write(path, content);
    return success(`Wrote ${Buffer.byteLength(content)} bytes to ${path}.`);
  },
  display: () => ({ kind: "create", label: "Write", subject: "path", diff: { after: "content" } }),
  renamed: {
    name: "write_to_file",
    arguments: (args) => ({ TargetFile: args.path, CodeContent: args.content, Overwrite: true }),
  },
  hooks: {
    foreignNames: ["Write", "apply_patch", "write_file", "create_file"],
    copilotName: "create",
    patchVerb: "Add",
    foreignInputs: ({ content }) => [{ file_text: content }],
  },
});
