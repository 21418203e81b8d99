import * as z from "zod";
import { unlessAborted } from "../concurrency/unless-aborted.ts";
import type { ReplyPart, ToolCall } from "../protocol/conversation.ts";
import { newCallId } from "./call-id.ts";
import { type Model, type ModelChunk, ModelError, type ModelRequest, type Reply } from "./model.ts";
import { estimateUsage } from "./tokens.ts";

const count = z.int().nonnegative();
const CallSchema = z.strictObject({
  name: z.string().min(1),
  /** A string plays a model that sent something other than a JSON object. */
  arguments: z.union([z.record(z.string(), z.unknown()), z.string()], "expected an object of arguments"),
});
export const TurnSchema = z.strictObject({
  thought: z.string().optional(),
  text: z.string().optional(),
  calls: z.array(CallSchema).optional(),
  /** Counts that are left out are estimated. */
  usage: z.strictObject({ input: count, cached: count, output: count, thought: count }).partial().optional(),
  truncated: z.boolean().optional(),
});
export type Turn = z.infer<typeof TurnSchema>;

export type Script<Request = ModelRequest> =
  readonly (Turn | string)[] | ((request: Request, index: number) => Turn | string | Promise<Turn | string>);

export interface ScriptedModel extends Model {
  /** Every request so far, as it was when it was made. */
  readonly requests: ModelRequest[];
}

/** A model that answers each request with the next turn of a script. */
export function scriptedModel(script: Script): ScriptedModel {
  const requests: ModelRequest[] = [];
  return {
    name: "scripted",
    requests,
    async *stream(request, signal) {
      signal.throwIfAborted();
      const asked = { ...request, messages: [...request.messages] };
      const turn = await unlessAborted(turnOf(script, asked, requests.push(asked) - 1), signal);
      yield* streamReply(replyOf(turn, request), signal);
    },
  };
}

export async function turnOf<Request>(script: Script<Request>, request: Request, index: number): Promise<Turn> {
  const turn = typeof script === "function" ? await script(request, index) : script[index];
  if (turn === undefined) throw new ModelError("out_of_range", `The script has no turn ${index + 1}. Add one.`);
  return typeof turn === "string" ? { text: turn } : turn;
}

export function replyOf(turn: Turn, request: ModelRequest): Reply {
  const parts: ReplyPart[] = [];
  if (turn.thought) parts.push({ type: "thought", text: turn.thought });
  if (turn.text) parts.push({ type: "text", text: turn.text });
  for (const { name, arguments: input } of turn.calls ?? []) {
    const call: ToolCall = { type: "tool_call", id: newCallId(), name, arguments: {} };
    parts.push(typeof input === "string" ? { ...call, malformed: input } : { ...call, arguments: input });
  }
  return { parts, usage: { ...estimateUsage(request, parts), ...turn.usage }, truncated: turn.truncated ?? false };
}

/** Streams a finished reply word by word, as a provider would. */
export function* streamReply(reply: Reply, signal: AbortSignal): Iterable<ModelChunk> {
  for (const part of reply.parts) {
    if (part.type === "tool_call") continue;
    for (const text of part.text.match(/\S+\s*|\s+/g) ?? []) {
      signal.throwIfAborted();
      yield { type: part.type, text };
    }
  }
  signal.throwIfAborted();
  yield { type: "reply", reply };
}
