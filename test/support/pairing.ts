import { toolCallsOf } from "../../src/protocol/conversation.ts";

/** Whether each reply's calls are followed at once by their results, in order, and no other result exists. */
export function isPaired(messages) {
  let open = [];
  for (const message of messages) {
    if (message.role === "tool") {
      if (open.shift() !== message.result.call_id) return false;
    } else if (open.length > 0) return false;
    else if (message.role === "model") open = toolCallsOf(message.parts).map(({ id }) => id);
  }
  return open.length === 0 && messages[0]?.role === "user";
}
