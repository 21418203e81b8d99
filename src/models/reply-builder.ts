import type { LanguageModelV3StreamPart, LanguageModelV3ToolCall } from "@ai-sdk/provider";
import {
  type ProviderMetadata,
  type ReplyPart,
  type TokenUsage,
  type ToolCall,
  toolCallsOf,
} from "../protocol/conversation.ts";
import { isRecord, tryParseJson } from "../protocol/json.ts";
import { isPortableCallId, newCallId } from "./call-id.ts";
import type { Dialect } from "./dialects/dialect.ts";
import type { ModelChunk, ModelRequest, Reply } from "./model.ts";
import { isSubstantial } from "./provider-prompt.ts";
import type { ProviderName } from "./providers.ts";
import { TokenCount } from "./token-count.ts";

type Prose = Exclude<ReplyPart, ToolCall>;
type Finish = Extract<LanguageModelV3StreamPart, { type: "finish" }>;

/** Mistral's and Anthropic's words for a reply that filled the window. Gateways pass them on. */
const WINDOW_FULL = /^(model_length|model_context_window_exceeded)$/;

/** Gathers the stream of one attempt into a reply. */
export class ReplyBuilder {
  finish?: Finish;
  private readonly parts: ReplyPart[] = [];
  private readonly blocks = new Map<string, Prose>();
  private readonly callIds: Set<string>;
  private readonly streamedCalls = new Set<string>();
  private readonly count: TokenCount;

  constructor(
    request: ModelRequest,
    private readonly provider: ProviderName,
    private readonly dialect: Dialect,
  ) {
    const calls = request.messages.flatMap((message) => (message.role === "model" ? toolCallsOf(message.parts) : []));
    this.callIds = new Set(calls.map(({ id }) => id));
    this.count = new TokenCount(request);
  }

  /** Returns what there is to show of this event. */
  add(event: LanguageModelV3StreamPart): ModelChunk | undefined {
    switch (event.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = event.type.startsWith("text") ? "text" : "thought";
        const block = this.block(type, event.id, event.type.endsWith("start"));
        const text = "delta" in event ? event.delta : "";
        block.text += text;
        this.count.add(type === "text" ? "output" : type, text);
        mergeMetadata(block, event.providerMetadata);
        // Even with no fields, this marks a thought with the provider that may be sent it again.
        if (type === "thought") mergeMetadata(block, { [this.provider]: this.dialect.thoughtMetadata?.() ?? {} });
        return text ? { type, text } : undefined;
      }
      case "tool-input-start":
        this.streamedCalls.add(event.id);
        this.count.add("output", event.toolName);
        break;
      case "tool-input-delta":
        this.count.add("output", event.delta);
        break;
      case "tool-call":
        if (!this.streamedCalls.has(event.toolCallId)) this.count.add("output", event.toolName + event.input);
        if (!event.providerExecuted) this.parts.push(this.toolCall(event));
        break;
      case "finish":
        this.finish = event;
        if (WINDOW_FULL.test(event.finishReason.raw ?? "")) event.finishReason.unified = "length";
        this.keepReplyMetadata();
        break;
    }
    return undefined;
  }

  /** A stream that was left before its end gives a truncated reply. */
  reply(): Reply {
    const { unified = "length", raw = "" } = this.finish?.finishReason ?? {};
    const truncated = unified === "length";
    const parts = this.parts.filter((part) => part.type === "tool_call" || part.text || part.metadata);
    const last = parts.at(-1);
    // A call cut short has broken arguments or, cut early enough, none.
    if (truncated && last?.type === "tool_call" && Object.keys(last.arguments).length === 0) parts.pop();
    const reply = { parts, truncated, ...this.count.settle(this.finish?.usage) };
    return WINDOW_FULL.test(raw) ? { ...reply, filledWindow: true } : reply;
  }

  /** What the attempt has cost so far. */
  get usage(): TokenUsage {
    return this.finish ? this.count.settle(this.finish.usage).usage : this.count.estimate;
  }

  /** On the first part that is sure to be sent again. */
  private keepReplyMetadata(): void {
    const [part, fields] = [this.parts.find(isSubstantial), this.dialect.replyMetadata?.()];
    if (part && fields) mergeMetadata(part, { [this.provider]: fields });
  }

  private block(type: Prose["type"], id: string, isNew: boolean): Prose {
    let block = this.blocks.get(`${type}:${id}`);
    if (!block || isNew) {
      block = { type, text: "" };
      this.blocks.set(`${type}:${id}`, block);
      this.parts.push(block);
    }
    return block;
  }

  private toolCall({ toolCallId, toolName, input, providerMetadata }: LanguageModelV3ToolCall): ToolCall {
    const id = isPortableCallId(toolCallId) && !this.callIds.has(toolCallId) ? toolCallId : newCallId();
    this.callIds.add(id);
    const parsed = parseArguments(input);
    const call: ToolCall = { type: "tool_call", id, name: toolName, arguments: parsed ?? {} };
    if (!parsed) call.malformed = input;
    mergeMetadata(call, providerMetadata);
    return call;
  }
}

function mergeMetadata(part: ReplyPart, metadata: ProviderMetadata = {}): void {
  for (const [provider, fields] of Object.entries(metadata)) {
    const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
    part.metadata = { ...part.metadata, [provider]: { ...part.metadata?.[provider], ...Object.fromEntries(given) } };
  }
}

function parseArguments(input: string): Record<string, unknown> | undefined {
  const value = tryParseJson(input.trim() || "{}");
  return isRecord(value) ? value : undefined;
}
