import * as z from "zod";

export const MAX_URI_LENGTH = 2048;
export const MAX_SUBSCRIBED_EVENTS = 50;
export const MAX_NAME_LENGTH = 256;
export const MAX_URIS = 20;
export const MAX_METADATA_LENGTH = 64_000;

const UriSchema = z.string().max(MAX_URI_LENGTH);

/** Berth never sends the last four, but a program written for Google may subscribe to them. */
const EventTypeSchema = z.enum([
  "interaction.completed",
  "interaction.requires_action",
  "interaction.failed",
  "interaction.cancelled",
  "interaction.incomplete",
  "batch.succeeded",
  "batch.failed",
  "batch.expired",
  "video.generated",
]);

export const CreateWebhookSchema = z.strictObject({
  uri: UriSchema,
  subscribed_events: z.array(EventTypeSchema).min(1, "name at least one event").max(MAX_SUBSCRIBED_EVENTS),
  name: z.string().max(MAX_NAME_LENGTH).optional(),
});
export type CreateWebhook = z.infer<typeof CreateWebhookSchema>;

export const UpdateWebhookSchema = CreateWebhookSchema.partial().extend({
  state: z.enum(["enabled", "disabled"]).optional(),
});
export type UpdateWebhook = z.infer<typeof UpdateWebhookSchema>;

export const WebhookSchema = z.object({
  id: z.string(),
  ...CreateWebhookSchema.shape,
  state: z.enum(["enabled", "disabled", "disabled_due_to_failed_deliveries"]),
  signing_secrets: z.array(z.object({ truncated_secret: z.string(), expire_time: z.string().optional() })),
  /** Only the answer to a create has this. */
  new_signing_secret: z.string().optional(),
  create_time: z.string(),
  update_time: z.string(),
});
export type Webhook = z.infer<typeof WebhookSchema>;

/** The SDKs send lower case, and Google's REST samples upper case. */
export const RotateSecretSchema = z.strictObject({
  revocation_behavior: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["revoke_previous_secrets_after_h24", "revoke_previous_secrets_immediately"]))
    .optional(),
});
export type RotateSecret = z.infer<typeof RotateSecretSchema>;

/** An interaction's own receivers replace the registered ones. */
export const WebhookConfigSchema = z.strictObject({
  uris: z.array(UriSchema).max(MAX_URIS).optional(),
  user_metadata: z
    .record(z.string(), z.unknown())
    .refine(
      (metadata) => JSON.stringify(metadata).length <= MAX_METADATA_LENGTH,
      `it holds at most ${MAX_METADATA_LENGTH / 1000} kB; send an id instead`,
    )
    .optional(),
});
export type WebhookConfig = z.infer<typeof WebhookConfigSchema>;
