/** The loop and the models see the conversation in these types. They are stored in events, so they hold only JSON. */

export type TextPart = { type: "text"; text: string };
export type ImagePart = { type: "image"; mime_type: string; data: string };
export type Part = TextPart | ImagePart;

/** A provider's own fields on a part, such as a thought signature, go back to it unchanged. */
export type ProviderMetadata = Record<string, Record<string, unknown>>;

export interface ToolCall {
  type: "tool_call";
  id: string;
  name: string;
  arguments: Record<string, unknown>;
  /** This is what the model sent, when that was not a JSON object. `arguments` is then empty. */
  malformed?: string;
  metadata?: ProviderMetadata;
}

export type ReplyPart = { type: "text" | "thought"; text: string; metadata?: ProviderMetadata } | ToolCall;

export interface ToolResult {
  call_id: string;
  name: string;
  content: Part[];
  is_error: boolean;
  /** Clients see this in the step, in place of the content. The model never gets it. */
  step_result?: unknown;
}

export type Message =
  /** A nudge is Berth's own, and so is no task. */
  | { role: "user"; content: Part[]; nudge?: true }
  | { role: "model"; parts: ReplyPart[] }
  | { role: "tool"; result: ToolResult };

/** `input` includes `cached`; `output` does not include `thought`. */
export interface TokenUsage {
  input: number;
  cached: number;
  output: number;
  thought: number;
}

export const NO_TOKENS: TokenUsage = { input: 0, cached: 0, output: 0, thought: 0 };

/** Budgets count these tokens. Cached input is free, as at Google. */
export function costOf(usage: TokenUsage): number {
  return usage.input - usage.cached + writtenIn(usage);
}

/** An output limit counts these tokens. */
export function writtenIn(usage: TokenUsage): number {
  return usage.output + usage.thought;
}

export function textOf(parts: readonly (Part | ReplyPart)[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

export function toolCallsOf(parts: readonly ReplyPart[]): ToolCall[] {
  return parts.filter((part) => part.type === "tool_call");
}
