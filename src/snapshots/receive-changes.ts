import * as z from "zod";
import { BerthError } from "../protocol/errors.ts";
import { type FileState, MAX_PATH_BYTES, roomFor } from "../protocol/file-state.ts";
import type { FrameReader } from "../protocol/frames.ts";
import type { Draft } from "./draft.ts";
import { type Chunk, type Entry, isSame, sizeOf } from "./entry.ts";

const MAX_NAME_BYTES = 255;
/** A removal takes no room in the sandbox, but about this much in a snapshot. */
const REMOVAL_BYTES = 256;

const attributes = { mode: z.int().min(0).max(0o7777), uid: z.uint32(), gid: z.uint32(), mtimeMs: z.number() };
const bytes = z.string().regex(/^[^\0\u0100-\uffff]+$/);
const StateSchema: z.ZodType<FileState> = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("file"),
    size: z.int().nonnegative(),
    isSparse: z.literal(true).optional(),
    linkGroup: z.string().max(64).optional(),
    ...attributes,
  }),
  z.object({ type: z.literal("link"), target: bytes.max(4096), ...attributes }),
  z.object({ type: z.enum(["folder", "fifo"]), ...attributes }),
  z.object({ type: z.enum(["too long", "removal"]) }),
]);
const PlaceSchema = z.object({
  path: bytes.max(MAX_PATH_BYTES + 1 + MAX_NAME_BYTES).regex(/^(\/(?!\.\.?(\/|$))[^/]+)+$/),
  before: StateSchema.optional(),
});

/** The changes are larger than any that is kept. */
export class TooLargeError extends BerthError {
  constructor() {
    super("payload_too_large", "The files were far over the environment's disk limit.");
  }
}

/** Makes a guest's changes in a draft of the snapshot that the guest last confirmed. Says if a path was too long. */
export async function receiveChanges(
  frames: FrameReader,
  draft: Draft,
  maxBytes: number,
): Promise<{ tooLong?: string }> {
  let left = maxBytes;
  let tooLong: string | undefined;
  const spend = (count: number): void => {
    left -= count;
    if (left < 0) throw new TooLargeError();
  };

  async function receiveContent(): Promise<Chunk[]> {
    const chunks: Chunk[] = [];
    for (let frame = await frames.next(); frame !== undefined; frame = await frames.next()) {
      const last = chunks.at(-1);
      spend(typeof frame === "number" ? REMOVAL_BYTES : roomFor(frame.length));
      if (typeof frame !== "number") chunks.push(await draft.write(frame));
      else if (last?.[0] === "") last[1] += frame;
      else chunks.push(["", frame, "", 0]);
    }
    return chunks;
  }

  for (let change = await frames.nextJson(); change !== undefined; change = await frames.nextJson()) {
    const [{ path, before }, state] = [PlaceSchema.parse(change), StateSchema.parse(change)];
    spend(path.length + REMOVAL_BYTES);
    const old = await draft.find(path);
    const entry: Entry = { ...state, base: old ? old.base : before };
    draft.reuse(old);
    if (entry.type === "too long") tooLong ??= path;
    if (entry.type === "file") {
      entry.chunks = await receiveContent();
      // The file may have changed since the guest looked at it.
      entry.size = sizeOf(entry.chunks);
    }
    if (entry.type === "removal" && !entry.base) await draft.set(path, undefined);
    else if (!old || !isSame(old, entry)) await draft.set(path, entry);
  }
  return { tooLong };
}
