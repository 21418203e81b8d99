import { z } from "zod";
import { EnvironmentRefSchema } from "./environment.ts";
import { ToolDeclarationSchema } from "./tools.ts";

export const BASE_AGENTS = [
  "antigravity-preview-05-2026",
  "antigravity-preview-09-2026",
  "antigravity-preview-latest",
  "berth",
] as const;
export type BaseAgent = (typeof BASE_AGENTS)[number];

export function isBaseAgent(id: string): id is BaseAgent {
  return (BASE_AGENTS as readonly string[]).includes(id);
}

/** Clients may name an agent as `agents/ID`. */
export function bareAgentId(id: string): string {
  return id.replace(/^agents\//, "");
}

const RESERVED_PREFIX =
  /^(antigravity|veo|omni|lyria|imagen|gemma|gemini|google|youtube|android|chrome|pixel|waze|fitbit|nest|kaggle)-/i;

const AgentIdSchema = z
  .string()
  .regex(/^[a-z0-9][a-z0-9_-]{0,127}$/, "use up to 128 lowercase letters, digits, - and _")
  .refine((id) => !RESERVED_PREFIX.test(id) && !isBaseAgent(id), "this name or its prefix is reserved; choose another");

export const AgentConfigSchema = z.strictObject({
  type: z.literal("antigravity").default("antigravity"),
  model: z.string().min(1).optional(),
  // A 64-bit value: either form comes in, and a string goes out.
  max_total_tokens: z
    .union([z.string(), z.number()])
    .transform(String)
    .pipe(z.string().regex(/^[1-9]\d{0,14}$/, "give a whole number of tokens above zero"))
    .optional(),
});
export type AgentConfig = z.infer<typeof AgentConfigSchema>;

export const AgentSchema = z.strictObject({
  id: AgentIdSchema,
  base_agent: z.string().transform(bareAgentId).pipe(z.enum(BASE_AGENTS)),
  description: z.string().optional(),
  system_instruction: z.string().optional(),
  tools: z.array(ToolDeclarationSchema).optional(),
  agent_config: AgentConfigSchema.optional(),
  base_environment: EnvironmentRefSchema.optional(),
});
export type Agent = z.infer<typeof AgentSchema>;
