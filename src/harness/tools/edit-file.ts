import * as z from "zod";
import { failure, success } from "../tool.ts";
import { optional } from "./define-tool.ts";
import { defineFileTool, readStart } from "./file-tool.ts";
import { TextSearch } from "./text-search.ts";

export const MAX_FILE_BYTES = 16 * 1024 * 1024;
const MAX_LINES_NAMED = 10;
const MAX_QUOTE_LENGTH = 300;

export const editFile = defineFileTool({
  name: "edit_file",
  description:
    "Replace text in a file. old_text must match exactly, indentation included, and only once unless replace_all is true.",
  parameters: z.object({
    path: z.string(),
    old_text: z.string(),
    new_text: z.string(),
    replace_all: optional(z.boolean()),
  }),
  async run({ path, old_text, new_text, replace_all }, { sandbox }) {
    if (old_text === "") return failure("old_text is empty. Give the text to replace, or use write_file.");
    if (old_text === new_text) return failure("old_text and new_text are the same. Put the changed text in new_text.");
    const bytes = await readStart(sandbox, path, MAX_FILE_BYTES + 1);
    const tooLarge = failure(`edit_file handles up to ${MAX_FILE_BYTES} bytes. Edit ${path} with code_execution.`);
    if (bytes.length > MAX_FILE_BYTES) return tooLarge;

    const search = new TextSearch(bytes, old_text);
    if (search.count === 0) return failure(`old_text is not in ${path}. ${nearMiss(bytes.toString(), old_text)}`);
    const lines = search.lines(MAX_LINES_NAMED);
    if (lines.length > 1 && !replace_all) {
      return failure(
        `old_text is in ${path} more than once, starting on lines ${[...new Set(lines)].join(", ")}` +
          `${search.count > lines.length ? " and more" : ""}. Nothing was changed. ` +
          "Add surrounding text to pick one, or set replace_all to true.",
      );
    }
    const growth = Buffer.byteLength(new_text) - Buffer.byteLength(old_text);
    if (bytes.length + search.count * growth > MAX_FILE_BYTES) return tooLarge;
    await sandbox.write(path, search.replace(new_text));
    return success(`Edited ${path} ${search.count === 1 ? `at line ${lines[0]}` : `in ${search.count} places`}.`);
  },
  display: ({ replace_all }) => ({
    kind: "edit",
    label: replace_all ? "Replace all" : "Edit",
    subject: "path",
    diff: { before: "old_text", after: "new_text" },
  }),
  renamed: {
    name: "replace_file_content",
    arguments: (args) => ({ TargetFile: args.path, TargetContent: args.old_text, ReplacementContent: args.new_text }),
  },
  hooks: {
    // Google's first base agent edits by writing, so a rule on its writes must see edits.
    aliases: ["write_file"],
    arguments: ({ new_text }) => ({ content: new_text }),
    foreignNames: ["Edit", "MultiEdit", "apply_patch", "StrReplace", "Write", "replace", "replace_string_in_file"],
    copilotName: "edit",
    patchVerb: "Update",
    foreignInputs: ({ old_text: old_string, new_text: new_string }) => [
      { old_string, new_string, old_str: old_string, new_str: new_string, edits: [{ old_string, new_string }] },
    ],
  },
});

function nearMiss(text: string, wanted: string): string {
  if (wanted.includes("\ufffd")) {
    return "\ufffd stands for bytes that are not UTF-8. Leave it out of old_text, or edit with code_execution.";
  }
  const squeeze = (line: string): string => line.replace(/\s+/g, "").toLowerCase();
  const opening = squeeze(wanted.trimStart().split("\n", 1)[0] ?? "");
  const lines = text.split("\n");
  const index = opening ? lines.findIndex((line) => squeeze(line).includes(opening)) : -1;
  const advice = "Use read_file, and copy the text exactly.";
  if (index < 0) return advice;
  return `Its start resembles line ${index + 1}: ${JSON.stringify(lines[index]?.slice(0, MAX_QUOTE_LENGTH))}. ${advice}`;
}
