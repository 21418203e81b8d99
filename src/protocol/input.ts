import * as z from "zod";
import type { Part, ToolResult } from "./conversation.ts";

const TextSchema = z.strictObject({
  type: z.literal("text"),
  text: z.string(),
  annotations: z.array(z.unknown()).optional(),
});

const ImageSchema = z.strictObject({
  type: z.literal("image"),
  data: z.string().regex(/^[\w+/\-\s]+(={1,2}\s*)?$/, "give the image's bytes as base64, with no data: prefix"),
  mime_type: z.enum(["image/png", "image/jpeg", "image/webp", "image/gif"]).optional(),
  resolution: z.string().optional(),
});

const ContentSchema = z.discriminatedUnion("type", [TextSchema, ImageSchema], {
  error: "an agent takes only text and base64 images; put other files in the environment's sources",
});
const ContentListSchema = z.union([z.string(), z.array(ContentSchema)]);

const FunctionResultSchema = z.strictObject({
  type: z.literal("function_result"),
  call_id: z.string(),
  name: z.string().optional(),
  result: z.json(),
  is_error: z.boolean().optional(),
  signature: z.string().optional(),
});

export interface Input {
  content: Part[];
  /** These are the client's answers to function calls. */
  results: Omit<ToolResult, "name">[];
}

const ItemSchema = z.discriminatedUnion(
  "type",
  [
    TextSchema,
    ImageSchema,
    FunctionResultSchema,
    z.strictObject({ type: z.literal("user_input"), content: ContentListSchema }),
    // In the API's first revision, turns had a role and no type.
    z.strictObject({
      type: z.undefined().optional(),
      role: z.literal("user", "only the user's turns can be input; use previous_interaction_id for history"),
      content: ContentListSchema,
    }),
  ],
  {
    error:
      "an agent takes text, base64 images, and user_input and function_result steps; use previous_interaction_id for history",
  },
);

export const InputSchema = z
  .union([z.string(), ItemSchema, z.array(ItemSchema)])
  .transform((given): Input => {
    const items = [given]
      .flat()
      .map((item) => (typeof item === "string" ? { type: "text" as const, text: item } : item));
    return {
      content: items.flatMap((item) =>
        item.type === "function_result" ? [] : partsOf("content" in item ? item.content : item),
      ),
      results: items.flatMap((item) => (item.type === "function_result" ? [resultOf(item)] : [])),
    };
  })
  .refine(
    ({ content, results }) => results.length > 0 || content.some((part) => part.type === "image" || part.text.trim()),
    "give the agent a task",
  );

/** Text and images stay what they are. Any other value reaches the model as JSON. */
function resultOf({
  call_id,
  result,
  is_error = false,
}: z.infer<typeof FunctionResultSchema>): Input["results"][number] {
  const { data: content } = z.union([z.string(), z.array(ContentSchema).min(1)]).safeParse(result);
  return { call_id, is_error, content: partsOf(content ?? JSON.stringify(result)) };
}

type Content = z.infer<typeof ContentSchema>;

function partsOf(content: string | Content | Content[]): Part[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  if (Array.isArray(content)) return content.flatMap(partsOf);
  if (content.type === "text") return partsOf(content.text);
  // Python sends the URL-safe alphabet, which only Google accepts.
  const data = Buffer.from(content.data, "base64").toString("base64");
  return [{ type: "image", mime_type: content.mime_type ?? imageTypeOf(data), data }];
}

function imageTypeOf(base64: string): string {
  if (base64.startsWith("/9j/")) return "image/jpeg";
  if (base64.startsWith("R0lG")) return "image/gif";
  return base64.startsWith("UklG") ? "image/webp" : "image/png";
}
