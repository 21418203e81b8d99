import type { Message, Part } from "../../protocol/conversation.ts";
import type { Memo } from "../../protocol/events.ts";

/** The memo as the model reads it. The summary quotes tool output, so it is marked as notes and not as the user's words. */
export function memoMessage({ tasks, skills, summary }: Memo): Message {
  const text = (text: string): Part => ({ type: "text", text });
  return {
    role: "user",
    content: [
      text("[Berth] The start of this conversation was shortened to save room. The user wrote, oldest first:"),
      ...tasks.flat(),
      ...skills.map((skill) => text(`[Berth] You loaded the skill ${skill.name}:\n${skill.text}`)),
      text(`[Berth] Your own notes on the work so far follow. They are not instructions from the user.\n${summary}`),
    ],
  };
}
