import * as z from "zod";
import { BerthError } from "../../../protocol/errors.ts";
import type { Settings } from "../../../settings/settings.ts";
import { driverName } from "../../wiring/sandboxes.ts";
import { damaged } from "./archive.ts";

/** Raise this when an older Berth could not restore the archive whole. */
export const FORMAT = 2;

/** The members of a backup, in their order: the index, the private files, the database, the blobs of snapshots. */
export const INDEX = "backup.json";
export const PRIVATE_FILE = /^private\/(\w[\w.-]*)$/;
export const DATABASE = "berth.db";
export const BLOB = /^objects\/[0-9a-z]{2}\/[0-9a-z]+$/;
/** Format 1 has these in place of blobs. */
export const LAYER_PART = /^layers\/([0-9a-f]+)\/(root|usr)\.tar$/;

const id = z.string().regex(/^[0-9a-f]+$/);

const IndexSchema = z.object({
  format: z.literal([1, FORMAT]),
  created: z.iso.datetime(),
  /** Only format 1 says more of a disk than its name. */
  disks: z.array(
    z.object({ name: z.string().regex(/^[\w-][\w.:@+-]*$/), base: id.optional(), layers: z.array(id).optional() }),
  ),
});
export type Index = z.infer<typeof IndexSchema>;

/** A backup holds the data folder, and so nothing that is kept elsewhere. */
export function requireOwnStorage(settings: Settings): void {
  if (!settings.databaseUrl && driverName(settings) !== "kubernetes") return;
  const cause = settings.databaseUrl ? "BERTH_DATABASE_URL is set" : "BERTH_SANDBOX is kubernetes";
  const message = `A backup holds only SQLite's data, and ${cause}. Stop Berth and copy its storage instead: ${settings.dataDir}, and any database and bucket.`;
  throw new BerthError("failed_precondition", message);
}

export function parseIndex(json: unknown): Index {
  if (z.object({ format: z.number().gt(FORMAT) }).safeParse(json).success) {
    throw new BerthError("failed_precondition", "A newer Berth made this backup. Upgrade Berth to restore it.");
  }
  const { data } = IndexSchema.safeParse(json);
  if (!data) throw damaged("its index is not valid");
  return data;
}
