import * as z from "zod";
import { EnvironmentConfigSchema, EnvironmentRefSchema } from "./environment.ts";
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

export const MAX_ID_LENGTH = 128;
const RESERVED_PREFIX =
  /^(antigravity|veo|omni|lyria|imagen|gemma|gemini|google|youtube|android|chrome|pixel|waze|fitbit|nest|kaggle)-/i;

const AgentIdSchema = z
  .string()
  .regex(
    new RegExp(`^[a-z0-9][a-z0-9_-]{0,${MAX_ID_LENGTH - 1}}$`),
    `use up to ${MAX_ID_LENGTH} lowercase letters, digits, - and _`,
  )
  .refine(
    (id) => !RESERVED_PREFIX.test(id) && !isBaseAgent(id) && id !== "templates",
    "this name or its prefix is reserved; choose another",
  );

export const AgentConfigSchema = z.strictObject({
  type: z.literal("antigravity").default("antigravity"),
  model: z.string().min(1).optional(),
  // This is a 64-bit value, so either form comes in, and a string goes out.
  max_total_tokens: z
    .union([z.string(), z.number()])
    .transform(String)
    .pipe(z.string().regex(/^[1-9]\d{0,14}$/, "give a whole number of tokens above zero"))
    .optional(),
});
export type AgentConfig = z.infer<typeof AgentConfigSchema>;

const BaseAgentSchema = z.string().transform(bareAgentId).pipe(z.enum(BASE_AGENTS));

const behaviour = {
  description: z.string().optional(),
  system_instruction: z.string().optional(),
  tools: z.array(ToolDeclarationSchema).optional(),
  agent_config: AgentConfigSchema.optional(),
};

export const AgentSchema = z.strictObject({
  id: AgentIdSchema,
  /** It is required, unless the template gives it. */
  base_agent: BaseAgentSchema.optional(),
  ...behaviour,
  base_environment: EnvironmentRefSchema.optional(),
  template: z.string().min(1).optional(),
  /** This names the lasting sandbox that the agent was created with. */
  environment_id: z.string().optional(),
});
export type Agent = z.infer<typeof AgentSchema>;

export const CreateAgentSchema = AgentSchema.extend({ environment: EnvironmentRefSchema.optional() }).refine(
  ({ environment, base_environment }) => !(environment && base_environment),
  'send "environment" for one lasting sandbox, or "base_environment" for a fresh one in each run, but not both',
);
export type CreateAgent = z.infer<typeof CreateAgentSchema>;

/** The ids cannot change. They are allowed so that an agent that was read can be sent back. */
export const UpdateAgentSchema = AgentSchema.partial();
export type UpdateAgent = z.infer<typeof UpdateAgentSchema>;

export const AgentVersionSchema = z.object({
  version: z.int(),
  /** This is the version that AGENTS.md gives itself. */
  label: z.string().optional(),
  digest: z.string(),
  create_time: z.string(),
  agent: AgentSchema,
});
export type AgentVersion = z.infer<typeof AgentVersionSchema>;

export const TemplateSchema = z.strictObject({
  id: AgentIdSchema,
  base_agent: BaseAgentSchema,
  ...behaviour,
  environment: EnvironmentConfigSchema.optional(),
});
export type Template = z.infer<typeof TemplateSchema>;

export const CreateTemplateSchema = z
  .strictObject({
    // This comes first, since a template that is made from an agent lacks "base_agent" too.
    from_agent: z
      .never({ error: "Berth does not make templates from agents; send the agent's fields, and its files as sources" })
      .optional(),
  })
  .extend(TemplateSchema.shape);

export const TemplateViewSchema = TemplateSchema.extend({ id: z.string(), create_time: z.string() });

export const UpdateTemplateSchema = TemplateSchema.omit({ id: true }).partial();
export type UpdateTemplate = z.infer<typeof UpdateTemplateSchema>;

/** With no version, the newest is meant. */
export function parseTemplateRef(ref: string): { name: string; version?: number } {
  const [, name = ref, version] = /^([^@]*)@(?:v(\d+)|latest)$/.exec(ref) ?? [];
  return { name, version: version === undefined ? undefined : Number(version) };
}
