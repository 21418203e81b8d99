import { type Model, ModelError } from "../models/model.ts";
import { textOf } from "../protocol/conversation.ts";

/** Asks one question with no tools, for the judge or for the writer of inputs. */
export async function ask(model: Model, system: string, text: string, signal: AbortSignal): Promise<string> {
  const messages = [{ role: "user" as const, content: [{ type: "text" as const, text }] }];
  for await (const chunk of model.stream({ system, messages, tools: [], maxOutputTokens: 8192 }, signal)) {
    if (chunk.type !== "reply") continue;
    if (chunk.reply.truncated)
      throw new ModelError("output_limit", `The reply of ${model.name} was cut off. Try another --judge.`);
    return textOf(chunk.reply.parts).trim();
  }
  throw new ModelError("api_error", `${model.name} gave no reply.`);
}
