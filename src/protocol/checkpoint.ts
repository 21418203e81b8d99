import * as z from "zod";
import { InputSchema } from "./input.ts";

/** A step counts a run's tool calls from 1. Step 0 is the moment before its first. */
const step = z.int().min(0);
const stepInQuery = z
  .string()
  .regex(/^\d{1,9}$/, "Give a step's number, such as 0 or 3")
  .transform(Number);

export const FileChangeSchema = z.object({
  /** It is absolute. A byte that is not UTF-8 is written as in `%E9`. */
  path: z.string(),
  change: z.enum(["added", "modified", "deleted"]),
});
export type ChangedFile = z.infer<typeof FileChangeSchema>;

export const CheckpointSchema = z.object({
  step,
  changes: z.array(FileChangeSchema),
  /** The space limit has taken this checkpoint, so its changes are no longer known. */
  dropped: z.literal(true).optional(),
});
export type Checkpoint = z.infer<typeof CheckpointSchema>;

export const DiffQuerySchema = z.object({
  from: stepInQuery.optional(),
  to: stepInQuery.optional(),
  /** Only this file or folder is compared. */
  path: z.string().optional(),
});
export type DiffQuery = z.infer<typeof DiffQuerySchema>;

const count = z.int().min(0);

/** The files that differ between two steps: how many of each kind, and the first of them. */
export const ChangeSummarySchema = z.object({
  added: count,
  modified: count,
  deleted: count,
  first: z.array(FileChangeSchema),
});
export type ChangeSummary = z.infer<typeof ChangeSummarySchema>;

/** Something that left the sandbox, and so stays done. */
export const OutsideRequestSchema = z.object({
  interaction_id: z.string(),
  step,
  /** It is `CONNECT` for a tunnel that Berth cannot see into, and `MCP` for a call to an MCP server's tool. */
  method: z.string(),
  /** For `MCP`, this is the server's name, and the path is the tool's. */
  host: z.string(),
  path: z.string().optional(),
  /** The step made it this many times. */
  count,
});
export type OutsideRequest = z.infer<typeof OutsideRequestSchema>;

export const UndoRequestSchema = z.strictObject({ step: step.default(0) });

export const UndoSchema = z.object({
  /** Undoing this id puts back what the undo replaced. */
  id: z.string(),
  environment_id: z.string(),
  step,
  changes: ChangeSummarySchema,
  /** These ran in the environment afterwards, so their changes are undone too. */
  later_interaction_ids: z.array(z.string()),
  /** So did this many that were deleted or never stored, and whose requests are not known. */
  later_deleted_runs: count.optional(),
  requests: z.array(OutsideRequestSchema),
  /** There were more requests than are listed. */
  requests_cut: z.literal(true).optional(),
});
export type Undo = z.infer<typeof UndoSchema>;

export const BranchRequestSchema = z.strictObject({
  step,
  input: InputSchema.optional(),
  model: z.string().min(1).optional(),
});
export type BranchRequest = z.infer<typeof BranchRequestSchema>;
