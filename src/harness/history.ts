import { type Message, type ToolCall, type ToolResult, toolCallsOf } from "../protocol/conversation.ts";
import { isInHistory, type Memo, type RunEvent } from "../protocol/events.ts";
import { memoMessage } from "./compaction/memo.ts";

export type CallState = "waiting" | "started" | "requested";

/** The model is told this of a call that was left in each state. */
export const UNANSWERED: Record<CallState, string> = {
  waiting: "This call was not run, because the run stopped first.",
  started:
    "The run was interrupted during this call, so it may have done all, part or none of its work. " +
    "Check the state of the files before you repeat it.",
  requested: "The client sent no result for this call.",
};

export function failedResult(call: ToolCall, text: string): ToolResult {
  return { call_id: call.id, name: call.name, content: [{ type: "text", text }], is_error: true };
}

/** Tells the model what a notice tells the user. */
export function aside(message: string): RunEvent {
  return { type: "nudge", text: `[Berth] ${message}`, aside: true };
}

/** Folds events into the conversation. A live run and a reloaded one go through the same code. */
export class History {
  memo: Memo | undefined;
  /** These are the messages since the memo. A reply's results are added only when all are in, in the calls' order. */
  recent: Message[] = [];
  /** This is set while the model has had the last word. */
  ending: "answered" | "truncated" | undefined;
  private batch: { call: ToolCall; state: CallState; result?: ToolResult }[] = [];
  /** They wait for the batch, because nothing may come between a call and its result. */
  private readonly asides: string[] = [];

  constructor(events: Iterable<RunEvent> = []) {
    for (const event of events) this.apply(event);
  }

  get messages(): Message[] {
    return this.memo ? [memoMessage(this.memo), ...this.recent] : [...this.recent];
  }

  /** Lists the last reply's calls that have no result and are in this state. */
  calls(state: CallState): ToolCall[] {
    return this.batch.filter((item) => !item.result && item.state === state).map(({ call }) => call);
  }

  apply(event: RunEvent): void {
    if (!isInHistory(event)) return;
    switch (event.type) {
      case "input":
        for (const result of event.results ?? []) this.update(result.call_id, { result });
        // Providers refuse a call with no result, for ever after.
        for (const { call, state } of this.batch.filter(({ result }) => !result)) {
          this.update(call.id, { result: failedResult(call, UNANSWERED[state]) });
        }
        if (event.content.length > 0) this.recent.push({ role: "user", content: event.content });
        this.ending = undefined;
        break;
      case "nudge":
        if (event.aside) this.asides.push(event.text);
        else this.nudge(event.text);
        break;
      case "reply":
        this.recent.push({ role: "model", parts: event.parts });
        this.batch = toolCallsOf(event.parts).map((call) => ({ call, state: "waiting" }));
        if (this.batch.length === 0) this.ending = event.truncated ? "truncated" : "answered";
        break;
      case "tool_started":
        this.update(event.call.id, { state: "started" });
        break;
      case "tool_requested":
        this.update(event.call.id, { state: "requested" });
        break;
      case "tool_result":
        this.update(event.result.call_id, { result: event.result });
        break;
      case "compaction":
        this.memo = event.memo;
        this.recent = [...event.recent];
        break;
      default:
        event satisfies never;
    }
    if (this.batch.length === 0) for (const text of this.asides.splice(0)) this.mention(text);
  }

  private nudge(text: string): void {
    this.recent.push({ role: "user", content: [{ type: "text", text }], nudge: true });
  }

  /** Some providers refuse a user's message straight after a result, so there the text joins the result. */
  private mention(text: string): void {
    const last = this.recent.at(-1);
    if (last?.role === "tool") {
      const content = [...last.result.content, { type: "text" as const, text: `\n${text}` }];
      this.recent[this.recent.length - 1] = { role: "tool", result: { ...last.result, content } };
    } else this.nudge(text);
  }

  private update(id: string, change: { state: CallState } | { result: ToolResult }): void {
    Object.assign(this.batch.find(({ call, result }) => call.id === id && !result) ?? {}, change);
    const results = this.batch.flatMap(({ result }) => result ?? []);
    if (results.length < this.batch.length) return;
    this.batch = [];
    for (const { step_result: _, ...result } of results) this.recent.push({ role: "tool", result });
  }
}
