import * as z from "zod";
import { listSchema, PageQuerySchema } from "./paging.ts";

const EnvironmentFileSchema = z.object({
  name: z.string(),
  /** The path is relative to `/`. */
  path: z.string(),
  type: z.enum(["FILE", "DIRECTORY"]),
  size_bytes: z.string().optional(),
  mime_type: z.string().optional(),
  created: z.string(),
  modified: z.string(),
});
export type EnvironmentFile = z.infer<typeof EnvironmentFileSchema>;

export const FileListSchema = listSchema("files", EnvironmentFileSchema);

export const FileQuerySchema = PageQuerySchema.extend({
  recursive: z.stringbool().optional(),
  alt: z.enum(["json", "media"]).optional(),
});

export const UploadQuerySchema = z.object({
  overwrite: z.stringbool().default(false),
  extract: z.stringbool().default(false),
  uploadType: z.enum(["media", "resumable"]).optional(),
});

export const UploadSessionQuerySchema = z.object({ upload_id: z.string() });
