import type { Tool } from "../tool.ts";
import { deleteFile } from "./delete-file.ts";
import { editFile } from "./edit-file.ts";
import { listFiles } from "./list-files.ts";
import { readFile } from "./read-file.ts";
import { writeFile } from "./write-file.ts";

export const FILE_TOOLS: Tool[] = [readFile, writeFile, editFile, listFiles, deleteFile];
