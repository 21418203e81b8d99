import type { ChatMessage, Trial } from "./served-window.ts";
import { textTokens } from "./tokens.ts";

/**
 * LM Studio drops the middle of a long conversation, and no field turns that off. It never cuts the first user message,
 * though, so the trial puts all that follows into that one.
 */
export const LM_STUDIO_TRIAL: Trial = {
  path: "",
  // The server must read such a prompt twice, so only digits, which take a token each, raise the estimate.
  mostTokens(body) {
    const text = body.replace(/;base64,[^"]*/g, "");
    return textTokens(text) + text.replace(/\D+/g, "").length;
  },
  request({ model, tools, messages }) {
    const system = messages.filter(({ role }) => role === "system");
    const content = messages.slice(system.length).flatMap(({ content, ...fields }, index) => {
      const heading = index > 0 ? partsOf(JSON.stringify(Object.values(fields))) : [];
      return [...heading, ...partsOf(content)];
    });
    return { model, tools, messages: [...system, { role: "user", content }], max_tokens: 1 };
  },
};

function partsOf(content: ChatMessage["content"]): object[] {
  if (Array.isArray(content)) return content;
  return content ? [{ type: "text", text: content }] : [];
}
