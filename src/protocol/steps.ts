import * as z from "zod";

const Contents = z.array(
  z.union([
    z.object({ type: z.literal("text"), text: z.string() }),
    z.object({ type: z.literal("image"), mime_type: z.string(), data: z.string() }),
  ]),
);
const Arguments = z.record(z.string(), z.unknown());
const call = { id: z.string(), arguments: Arguments };
const result = { call_id: z.string(), is_error: z.boolean() };
const mcp = { name: z.string(), server_name: z.string() };
/** Berth adds this to a step that a retry cut short. The step loses its text, but keeps its index in the stream. */
const abandoned = z.literal(true).optional();

export const StepSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("user_input"), content: Contents }),
  z.object({ type: z.literal("thought"), summary: Contents, abandoned }),
  z.object({ type: z.literal("model_output"), content: Contents, abandoned }),
  z.object({ type: z.literal("code_execution_call"), ...call }),
  z.object({ type: z.literal("code_execution_result"), ...result, result: z.string() }),
  z.object({ type: z.enum(["url_context_call", "google_search_call"]), ...call }),
  z.object({ type: z.enum(["url_context_result", "google_search_result"]), ...result, result: z.array(Arguments) }),
  z.object({ type: z.literal("mcp_server_tool_call"), ...call, ...mcp }),
  z.object({ type: z.literal("mcp_server_tool_result"), call_id: z.string(), ...mcp, result: Arguments }),
  z.object({ type: z.literal("function_call"), ...call, name: z.string() }),
  z.object({ type: z.literal("function_result"), ...result, name: z.string(), result: Contents }),
]);
export type Step = z.infer<typeof StepSchema>;
