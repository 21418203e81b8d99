import * as z from "zod";
import { AgentConfigSchema, bareAgentId } from "./agent.ts";
import { EnvironmentRefSchema } from "./environment.ts";
import { InputSchema } from "./input.ts";
import { StepSchema } from "./steps.ts";
import { ToolDeclarationSchema } from "./tools.ts";
import { WebhookConfigSchema } from "./webhook.ts";

/** Refuses a field of Google's API that an agent cannot honour. Accepting it in silence would mislead. */
function refused(reason: string): z.ZodOptional<z.ZodNever> {
  return z.never({ error: reason }).optional();
}

const NO_STRUCTURED_OUTPUT = "an agent has no structured output; ask it to write a JSON file instead";

export const MAX_LABEL_LENGTH = 63;
const LabelsSchema = z.record(
  z.string().regex(new RegExp(`^[a-z][a-z0-9_-]{0,${MAX_LABEL_LENGTH - 1}}$`)),
  z
    .string()
    .regex(
      new RegExp(`^[a-z0-9_-]{0,${MAX_LABEL_LENGTH}}$`),
      `use up to ${MAX_LABEL_LENGTH} lowercase letters, digits, _ and -`,
    ),
);

export const CreateInteractionSchema = z
  .strictObject({
    model: refused('Berth runs agents, not plain model calls; send agent: "berth" and name the model in agent_config'),
    agent: z.string().min(1).transform(bareAgentId),
    input: InputSchema,
    environment: EnvironmentRefSchema.optional(),
    previous_interaction_id: z.string().min(1).optional(),
    system_instruction: z.string().optional(),
    tools: z.array(ToolDeclarationSchema).optional(),
    agent_config: AgentConfigSchema.optional(),
    stream: z.boolean().optional(),
    background: z.boolean().optional(),
    store: z.boolean().optional(),
    labels: LabelsSchema.optional(),
    service_tier: z.enum(["standard", "flex", "priority"]).optional(),
    webhook_config: WebhookConfigSchema.optional(),
    environment_id: refused('send the id as "environment"'),
    max_total_tokens: refused('put it inside "agent_config"'),
    generation_config: refused(
      "an agent takes no sampling parameters (temperature, top_p, top_k, stop_sequences, max_output_tokens); " +
        "remove them, and use agent_config.max_total_tokens to cap a run",
    ),
    response_format: refused(NO_STRUCTURED_OUTPUT),
    response_mime_type: refused(NO_STRUCTURED_OUTPUT),
    response_modalities: refused("an agent answers in text; remove this field"),
    safety_settings: refused("this applies only to plain model calls; remove it"),
  })
  .refine(({ background, store }) => !background || store !== false, {
    error: 'a background run is read back later, so it cannot have "store": false',
    path: ["background"],
  })
  .refine(({ background, webhook_config }) => background || !webhook_config, {
    error: 'only a background run is announced; add "background": true',
    path: ["webhook_config"],
  });
export type CreateInteraction = z.infer<typeof CreateInteractionSchema>;

export const StatusSchema = z.enum([
  "in_progress",
  "completed",
  "requires_action",
  "incomplete",
  "failed",
  "cancelled",
]);
export type Status = z.infer<typeof StatusSchema>;

const RunErrorSchema = z.object({ code: z.string(), message: z.string() });
export type RunError = z.infer<typeof RunErrorSchema>;

const UsageSchema = z.object({
  total_tokens: z.int(),
  total_input_tokens: z.int(),
  total_output_tokens: z.int(),
  total_thought_tokens: z.int(),
  total_cached_tokens: z.int(),
  total_tool_use_tokens: z.int(),
});
export type Usage = z.infer<typeof UsageSchema>;

export const InteractionSchema = z.object({
  id: z.string(),
  object: z.literal("interaction"),
  status: StatusSchema,
  agent: z.string(),
  /** `model` names the model that ran, which may not be the one asked for. */
  agent_config: AgentConfigSchema,
  /** Berth adds this digest of the instructions, skills, hooks, tools and network policy that ran. */
  agent_digest: z.string().optional(),
  environment_id: z.string(),
  previous_interaction_id: z.string().optional(),
  created: z.string(),
  updated: z.string(),
  service_tier: z.string(),
  environment: EnvironmentRefSchema.optional(),
  system_instruction: z.string().optional(),
  tools: z.array(ToolDeclarationSchema).optional(),
  labels: LabelsSchema.optional(),
  webhook_config: WebhookConfigSchema.optional(),
  steps: z.array(StepSchema).optional(),
  usage: UsageSchema.optional(),
  errors: z.array(RunErrorSchema).optional(),
});
export type Interaction = z.infer<typeof InteractionSchema>;
