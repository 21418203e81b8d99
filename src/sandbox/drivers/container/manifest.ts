import { randomBytes } from "node:crypto";
import * as z from "zod";
import { BerthError } from "../../../protocol/errors.ts";

export const DISK_NAME = /^[\w-][\w.:@+-]{0,199}$/;
/** In place of a manifest while a disk is made or removed. Unlike none at all, it lets a sweep take the disk's layers. */
export const UNFINISHED = "null";

const id = z.string().regex(/^[0-9a-f]+$/);

const LayerSchema = z.object({
  id,
  bytes: z.number(),
  /** The last save that it holds. They rise from layer to layer. */
  generation: z.int(),
  /** Another disk wrote it, so the generations inside it are not this one's. */
  isInherited: z.boolean().optional(),
});

const ManifestSchema = z.object({
  /** A later disk of the same name gets another. */
  id,
  /** The image that the disk last ran on. */
  image: z.string().optional(),
  /** The last save was a quick one. A new holder who finds this knows that a turn was cut off. */
  isMidTurn: z.boolean().optional(),
  /** Bottom first. */
  layers: z.array(LayerSchema),
  size: z.object({ files: z.number(), bytes: z.number() }),
});

export type Layer = z.infer<typeof LayerSchema>;
export type Manifest = z.infer<typeof ManifestSchema>;

export function parseManifest(text: string | undefined): Manifest | undefined {
  return text === undefined || text === UNFINISHED ? undefined : ManifestSchema.parse(JSON.parse(text));
}

export function generationOf(layers: Layer[]): number {
  return layers.at(-1)?.generation ?? 0;
}

export function newId(): string {
  return randomBytes(12).toString("hex");
}

export function lostDisk(disk: string): BerthError {
  const message = `The files of ${disk} are missing. Check that BERTH_SANDBOX and the storage are those that it was made with, or start a new environment.`;
  return new BerthError("not_found", message);
}
