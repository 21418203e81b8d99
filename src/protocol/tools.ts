import * as z from "zod";
import { SecretHeadersSchema } from "./redact.ts";

export const MAX_FUNCTION_NAME_LENGTH = 64;

export const ToolDeclarationSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("code_execution") }),
  z.strictObject({ type: z.literal("google_search"), search_types: z.array(z.string()).optional() }),
  z.strictObject({ type: z.literal("url_context") }),
  z.strictObject({
    type: z.literal("function"),
    name: z
      .string()
      .regex(
        new RegExp(`^[A-Za-z_][\\w-]{0,${MAX_FUNCTION_NAME_LENGTH - 1}}$`),
        `use up to ${MAX_FUNCTION_NAME_LENGTH} letters, digits, _ and -, with no digit first`,
      ),
    description: z.string().optional(),
    parameters: z.record(z.string(), z.unknown()).optional(),
  }),
  z.strictObject({
    type: z.literal("mcp_server"),
    name: z.string().regex(/^[a-z0-9_-]+$/, "use only lowercase letters, digits, _ and -"),
    url: z.url(),
    headers: SecretHeadersSchema.optional(),
    allowed_tools: z
      .array(
        z.union([z.string(), z.strictObject({ mode: z.string().optional(), tools: z.array(z.string()).optional() })]),
      )
      .optional(),
    credential: z.string().optional(),
  }),
]);
export type ToolDeclaration = z.infer<typeof ToolDeclarationSchema>;

/** The terminal and the console show a call like this. `subject`, `code` and `diff` hold the names of arguments. */
export interface CallDisplay {
  /** It picks the console's icon and filter. The output of an `execute` call is shown even if the call succeeds. */
  kind: "execute" | "read" | "create" | "edit" | "list" | "delete" | "skill" | "fetch" | "search" | "other";
  label: string;
  subject?: string;
  code?: string;
  /** The terminal shows this in place of the tool's name. */
  language?: string;
  diff?: { before?: string; after: string };
}
