import type { Message, ReplyPart, TokenUsage } from "../protocol/conversation.ts";

export interface ToolSpec {
  name: string;
  description: string;
  /** JSON Schema of the arguments. */
  parameters: Record<string, unknown>;
}

export interface ModelRequest {
  system: string;
  messages: readonly Message[];
  tools: readonly ToolSpec[];
  /** Covers thinking too. The model's own maximum applies when it is lower. */
  maxOutputTokens?: number;
  /** Set for a request that is no turn of the conversation. */
  purpose?: "summary";
}

export interface Reply {
  parts: ReplyPart[];
  usage: TokenUsage;
  /** The server reported no counts, so `usage` is Berth's estimate. */
  usageEstimated?: boolean;
  /** The reply hit the output limit. A tool call that was cut short is not among the parts. */
  truncated: boolean;
}

export type ModelChunk =
  | { type: "text" | "thought"; text: string }
  /** The chunks so far are void and the reply starts again. `usage` is what the failed attempt cost. */
  | { type: "retry"; reason: string; usage: TokenUsage }
  | { type: "reply"; reply: Reply };

export interface Model {
  /** As reported to clients, such as `anthropic/claude-sonnet-4-5` or `scripted`. */
  readonly name: string;
  /** In tokens, where it is known. */
  readonly contextWindow?: number;
  /** Ends with exactly one `reply` chunk, or throws a `ModelError` or the signal's reason. */
  stream(request: ModelRequest, signal: AbortSignal): AsyncIterable<ModelChunk>;
}

/** A model call that failed for good. `code` goes to the client in the run's `errors`. */
export class ModelError extends Error {
  override readonly name = "ModelError";
  /** What the last attempt cost, where it got as far as a reply. */
  readonly usage?: TokenUsage;

  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions & { usage?: TokenUsage },
  ) {
    super(message, options);
    this.usage = options?.usage;
  }
}

/** The `ModelError` code for a request that does not fit the model's window. */
export const CONTEXT_TOO_LONG = "context_too_long";
