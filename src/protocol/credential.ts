import * as z from "zod";

export const MAX_ID_LENGTH = 63;
export const MAX_SECRET_LENGTH = 65_536;
export const MAX_HEADER_LENGTH = 16_384;

const IdSchema = z
  .string()
  .regex(new RegExp(`^[A-Za-z0-9-]{1,${MAX_ID_LENGTH}}$`), `use up to ${MAX_ID_LENGTH} letters, digits and hyphens`);
const text = z.string().min(1).max(MAX_SECRET_LENGTH);
const headerText = z
  .string()
  .max(MAX_HEADER_LENGTH)
  .regex(/^[\x20-\x7e]*$/, "a header holds one line of printable ASCII; look for a stray line break");
const Location = z.enum(["header", "query", "body"]);

const BearerSchema = z.strictObject({
  type: z.literal("bearer_token"),
  token: headerText.min(1),
  header_name: z
    .string()
    .regex(/^[\w!#$%&'*+.^`|~-]+$/, "give a header's name, such as X-Api-Key")
    .optional(),
  prefix: headerText.optional(),
});

const OAuthSchema = z.strictObject({
  type: z.literal("oauth2"),
  client_id: text,
  client_secret: text,
  refresh_token: text,
  token_url: z.url({ protocol: /^https$/, error: "give an https:// URL" }),
  scopes: z.array(text).optional(),
});

const VariableSchema = z.strictObject({
  type: z.literal("environment_variable"),
  value: text,
  injection_location: z.union([Location, z.array(Location).min(1)]),
  trusted_domains: z.array(z.string()).min(1, "name the hosts that may receive this secret"),
});

export type OAuthFields = z.infer<typeof OAuthSchema>;
export type CredentialFields = z.infer<typeof BearerSchema | typeof OAuthSchema | typeof VariableSchema>;

const id = { id: IdSchema.optional() };

export const CreateCredentialSchema = z.discriminatedUnion("type", [
  BearerSchema.extend(id),
  OAuthSchema.extend(id),
  VariableSchema.extend(id),
]);
export type CreateCredential = z.infer<typeof CreateCredentialSchema>;

export const UpdateCredentialSchema = z.discriminatedUnion("type", [
  BearerSchema.partial().required({ type: true }),
  OAuthSchema.partial().required({ type: true }),
  VariableSchema.partial().required({ type: true }),
]);
export type UpdateCredential = z.infer<typeof UpdateCredentialSchema>;

/** A client can read back only these fields. */
export const CredentialSchema = z.object({
  id: z.string(),
  type: z.enum(["bearer_token", "oauth2", "environment_variable"]),
  status: z.enum(["active", "revoked"]),
  create_time: z.string(),
  update_time: z.string(),
});
export type Credential = z.infer<typeof CredentialSchema>;
