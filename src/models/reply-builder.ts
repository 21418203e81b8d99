import type { LanguageModelV3StreamPart, LanguageModelV3ToolCall, LanguageModelV3Usage } from "@ai-sdk/provider";
import {
  NO_TOKENS,
  type ProviderMetadata,
  type ReplyPart,
  type TokenUsage,
  type ToolCall,
  toolCallsOf,
} from "../protocol/conversation.ts";
import { isPortableCallId, newCallId } from "./call-id.ts";
import type { Dialect } from "./dialects/dialect.ts";
import type { ModelChunk, ModelRequest, Reply } from "./model.ts";
import { isSubstantial } from "./provider-prompt.ts";
import type { ProviderName } from "./providers.ts";
import { estimateUsage } from "./tokens.ts";

type Prose = Exclude<ReplyPart, ToolCall>;
type Finish = Extract<LanguageModelV3StreamPart, { type: "finish" }>;

/** Gathers the stream of one attempt into a reply. */
export class ReplyBuilder {
  finish?: Finish;
  private readonly parts: ReplyPart[] = [];
  private readonly blocks = new Map<string, Prose>();
  private readonly callIds: Set<string>;

  constructor(
    private readonly request: ModelRequest,
    private readonly provider: ProviderName,
    private readonly dialect: Dialect,
  ) {
    const calls = request.messages.flatMap((message) => (message.role === "model" ? toolCallsOf(message.parts) : []));
    this.callIds = new Set(calls.map(({ id }) => id));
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
        mergeMetadata(block, event.providerMetadata);
        // Even with no fields, this marks a thought with the provider that may be sent it again.
        if (type === "thought") mergeMetadata(block, { [this.provider]: this.dialect.thoughtMetadata?.() ?? {} });
        return text ? { type, text } : undefined;
      }
      case "tool-call":
        if (!event.providerExecuted) this.parts.push(this.toolCall(event));
        break;
      case "finish":
        this.finish = event;
        // Mistral's word for a reply that filled the window.
        if (event.finishReason.raw === "model_length") event.finishReason.unified = "length";
        this.keepReplyMetadata();
        break;
    }
    return undefined;
  }

  reply(): Reply {
    const truncated = this.finish?.finishReason.unified === "length";
    const parts = this.parts.filter((part) => part.type === "tool_call" || part.text || part.metadata);
    const last = parts.at(-1);
    // A call cut short has broken arguments or, cut early enough, none.
    if (truncated && last?.type === "tool_call" && Object.keys(last.arguments).length === 0) parts.pop();
    const usage = reportedUsage(this.finish?.usage);
    if (usage) return { parts, usage, truncated };
    return { parts, usage: estimateUsage(this.request, this.parts), usageEstimated: true, truncated };
  }

  /** What the attempt has cost, also when it broke off. */
  cost(): TokenUsage {
    return this.parts.length > 0 || reportedUsage(this.finish?.usage) ? this.reply().usage : NO_TOKENS;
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
  try {
    const value = JSON.parse(input.trim() || "{}");
    return value && typeof value === "object" && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function reportedUsage(usage: LanguageModelV3Usage | undefined): TokenUsage | undefined {
  // No real request has zero input tokens: that is a server filling in blanks.
  if (!usage?.inputTokens.total) return undefined;
  const { total = 0, reasoning = 0 } = usage.outputTokens;
  return {
    input: usage.inputTokens.total,
    cached: usage.inputTokens.cacheRead ?? 0,
    // Some servers count reasoning beside the total, not inside it.
    output: reasoning > total ? total : total - reasoning,
    thought: reasoning,
  };
}
