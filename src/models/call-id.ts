import { randomBytes } from "node:crypto";

/** An id for a tool call, in a form that Google, Anthropic and OpenAI all accept. */
export function newCallId(): string {
  return `call_${randomBytes(12).toString("hex")}`;
}
