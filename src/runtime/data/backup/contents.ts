import * as z from "zod";
import { BerthError } from "../../../protocol/errors.ts";
import { damaged } from "./archive.ts";

/** Raise this when an older Berth could not restore the archive whole. */
export const FORMAT = 1;

/** The members of a backup, in their order: the index, the private files, the database, the layers. */
export const INDEX = "backup.json";
export const PRIVATE_FILE = /^private\/(\w[\w.-]*)$/;
export const DATABASE = "berth.db";
export const LAYER_PART = /^layers\/([0-9a-f]+)\/(root|usr)\.tar$/;

const id = z.string().regex(/^[0-9a-f]+$/);

const IndexSchema = z.object({
  format: z.literal(FORMAT),
  created: z.iso.datetime(),
  disks: z.array(z.object({ name: z.string(), base: id, layers: z.array(id) })),
});
export type Index = z.infer<typeof IndexSchema>;

export function parseIndex(json: unknown): Index {
  if (z.object({ format: z.number().gt(FORMAT) }).safeParse(json).success) {
    throw new BerthError("failed_precondition", "A newer Berth made this backup. Upgrade Berth to restore it.");
  }
  const { data } = IndexSchema.safeParse(json);
  if (!data) throw damaged("its index is not valid");
  return data;
}
