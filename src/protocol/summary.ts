import * as z from "zod";

const Lines = z.array(z.string());
/** Maps each path to its SHA-256. */
const Hashes = z.record(z.string(), z.string());

/** A reviewer sees an agent like this. It holds no secret. */
export const AgentSummarySchema = z.object({
  /** Covers all of this but `version`, `needs` and `sources`. */
  digest: z.string(),
  version: z.string().optional(),
  instructions: z.string(),
  skills: z.array(
    z.object({
      name: z.string(),
      version: z.string().optional(),
      description: z.string(),
      body: z.string(),
      files: Hashes,
    }),
  ),
  hooks: Lines,
  hook_files: Hashes,
  hosts: Lines,
  credentials: Lines,
  tools: Lines,
  setup: z.object({ script: z.string(), inputs: Lines.optional() }).optional(),
  needs: Lines,
  sources: Lines,
});
export type AgentSummary = z.infer<typeof AgentSummarySchema>;

export const ChangeSchema = z.object({
  /** It gives the agent more reach or new code, or takes a guard away. */
  needs_review: z.boolean(),
  kind: z.enum(["added", "removed", "changed"]),
  subject: z.string(),
  /** The patch is a unified diff without file headers. */
  patch: z.string().optional(),
});
export type Change = z.infer<typeof ChangeSchema>;
