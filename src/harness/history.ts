import { type Message, type ToolCall, type ToolResult, toolCallsOf } from "../protocol/conversation.ts";
import type { RunEvent } from "../protocol/events.ts";

const NOT_RUN = "This call was not run, because the run stopped first.";
const OUTCOME_UNKNOWN =
  "The run was interrupted during this call, so it may have done all, part or none of its work. " +
  "Check the state of the files before you repeat it.";

export function failedResult(call: ToolCall, text: string): ToolResult {
  return { call_id: call.id, name: call.name, content: [{ type: "text", text }], is_error: true };
}

/** The conversation, folded from events. A live run and a reloaded one go through the same code. */
export class History {
  readonly messages: Message[] = [];
  private readonly unanswered = new Map<string, { call: ToolCall; started: boolean }>();

  constructor(events: Iterable<RunEvent> = []) {
    for (const event of events) this.apply(event);
  }

  apply(event: RunEvent): void {
    switch (event.type) {
      case "input":
        // Providers refuse a call with no result, for ever after.
        for (const { call, started } of [...this.unanswered.values()]) {
          this.answer(failedResult(call, started ? OUTCOME_UNKNOWN : NOT_RUN));
        }
        this.messages.push({ role: "user", content: event.content });
        break;
      case "reply":
        this.messages.push({ role: "model", parts: event.parts });
        for (const call of toolCallsOf(event.parts)) this.unanswered.set(call.id, { call, started: false });
        break;
      case "tool_started":
        this.unanswered.set(event.call.id, { call: event.call, started: true });
        break;
      case "tool_result":
        this.answer(event.result);
        break;
    }
  }

  private answer(result: ToolResult): void {
    this.unanswered.delete(result.call_id);
    this.messages.push({ role: "tool", result });
  }
}
