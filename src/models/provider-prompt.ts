import type {
  JSONObject,
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3TextPart,
  LanguageModelV3ToolResultPart,
} from "@ai-sdk/provider";
import type { ImagePart, Part, ReplyPart, ToolResult } from "../protocol/conversation.ts";
import { sha256 } from "../protocol/sha256.ts";
import { isPortableCallId } from "./call-id.ts";
import type { ModelRequest } from "./model.ts";
import type { ProviderName } from "./providers.ts";

type ImagePlace = "inside" | "after" | "left-out" | "outdated";

export interface PromptStyle {
  /** Whose thoughts and signatures go back, if anyone's. */
  provider?: ProviderName;
  toolImages: ImagePlace;
  /** Leaves out tools' images, except for the last turn that has any. */
  onlyNewestImages?: boolean;
}

const IMAGE_NOTES = {
  after: "(The image is in the next message.)",
  "left-out": "(The image is left out: this model cannot take it.)",
  outdated: "(This earlier image is left out. Get it again if you need it.)",
};

type Turn =
  { role: "user"; content: Part[] } | { role: "model"; parts: ReplyPart[] } | { role: "tool"; results: ToolResult[] };
type AssistantPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number];

/**
 * The conversation in the form that every provider accepts, whichever model made it. A message comes out the same
 * in each later request, which prompt caches and thought signatures depend on.
 */
export function toPrompt({ system, messages }: ModelRequest, style: PromptStyle): LanguageModelV3Message[] {
  const prompt: LanguageModelV3Message[] = system.trim() ? [{ role: "system", content: wellFormed(system) }] : [];
  const turns = toTurns(messages);
  const newest = turns.findLast(hasToolImages);
  for (const turn of turns) {
    if (turn.role === "model") {
      prompt.push({ role: "assistant", content: turn.parts.flatMap((part) => assistantParts(part, style.provider)) });
    } else if (turn.role === "user") {
      prompt.push({ role: "user", content: userParts(turn.content) });
    } else {
      const place = style.onlyNewestImages && turn !== newest ? "outdated" : style.toolImages;
      prompt.push({ role: "tool", content: turn.results.map((result) => resultPart(result, place)) });
      const images = turn.results.flatMap((result) => imagesAfter(result, place));
      if (images.length > 0) prompt.push({ role: "user", content: userParts(images) });
    }
  }
  return prompt;
}

/** Joins neighbours of one role, and drops replies that say and do nothing. */
function toTurns(messages: ModelRequest["messages"]): Turn[] {
  const turns: Turn[] = [];
  for (const message of messages) {
    const last = turns.at(-1);
    if (message.role === "model") {
      if (message.parts.some(isSubstantial)) turns.push(message);
    } else if (message.role === "user") {
      if (last?.role === "user") last.content.push(...message.content);
      else turns.push({ role: "user", content: [...message.content] });
    } else if (last?.role === "tool") last.results.push(message.result);
    else turns.push({ role: "tool", results: [message.result] });
  }
  return turns;
}

export function turnsWithToolImages(messages: ModelRequest["messages"]): number {
  return toTurns(messages).filter(hasToolImages).length;
}

function hasToolImages(turn: Turn): boolean {
  return turn.role === "tool" && turn.results.some((result) => imagesOf(result).length > 0);
}

export function isSubstantial(part: ReplyPart): boolean {
  return part.type === "tool_call" || (part.type === "text" && part.text.trim() !== "");
}

function userParts(content: Part[]): (LanguageModelV3TextPart | LanguageModelV3FilePart)[] {
  const parts: (LanguageModelV3TextPart | LanguageModelV3FilePart)[] = [];
  for (const part of content) {
    const last = parts.at(-1);
    if (part.type === "image") parts.push({ type: "file", mediaType: part.mime_type, data: part.data });
    else if (!part.text.trim()) continue;
    // One text goes out as a plain string, which is all that some chat templates take.
    else if (last?.type === "text") last.text += `\n\n${wellFormed(part.text)}`;
    else parts.push({ type: "text", text: wellFormed(part.text) });
  }
  return parts.length > 0 ? parts : [{ type: "text", text: "(empty message)" }];
}

function assistantParts(part: ReplyPart, provider: ProviderName | undefined): AssistantPart[] {
  const own = provider && (part.metadata?.[provider] as JSONObject | undefined);
  const providerOptions = own && { [provider]: own };
  if (part.type === "tool_call") {
    return [
      {
        type: "tool-call",
        toolCallId: wireId(part.id),
        toolName: wireName(part.name),
        input: part.arguments,
        providerOptions,
      },
    ];
  }
  // Only the provider that made a thought can check it.
  if (part.type === "thought") return own ? [{ type: "reasoning", text: part.text, providerOptions }] : [];
  return isSubstantial(part) ? [{ type: "text", text: wellFormed(part.text), providerOptions }] : [];
}

function resultPart(result: ToolResult, wanted: ImagePlace): LanguageModelV3ToolResultPart {
  const head = { type: "tool-result", toolCallId: wireId(result.call_id), toolName: wireName(result.name) } as const;
  const images = imagesOf(result);
  const place = imagePlace(result, wanted);
  const lines = result.content.flatMap((part) => (part.type === "text" && part.text.trim() ? [part.text] : []));
  if (images.length > 0 && place !== "inside") lines.push(IMAGE_NOTES[place]);
  const text = wellFormed(lines.join("\n")) || (images.length > 0 ? "(image)" : "(no output)");
  if (images.length === 0 || place !== "inside") {
    return { ...head, output: { type: result.is_error ? "error-text" : "text", value: text } };
  }
  const data = images.map(({ mime_type, data }) => ({ type: "image-data" as const, mediaType: mime_type, data }));
  return { ...head, output: { type: "content", value: [{ type: "text", text }, ...data] } };
}

function imagesAfter(result: ToolResult, wanted: ImagePlace): Part[] {
  const images = imagePlace(result, wanted) === "after" ? imagesOf(result) : [];
  const label = `Output of the tool call ${wireId(result.call_id)} (${result.name}), not a message from the user:`;
  return images.length > 0 ? [{ type: "text", text: label }, ...images] : [];
}

/** An error result can hold only text. */
function imagePlace(result: ToolResult, wanted: ImagePlace): ImagePlace {
  return wanted === "inside" && result.is_error ? "after" : wanted;
}

function imagesOf(result: ToolResult): ImagePart[] {
  return result.content.filter((part) => part.type === "image");
}

function wireId(id: string): string {
  return isPortableCallId(id) ? id : `call_${sha256(id).slice(0, 24)}`;
}

/** A model can make up any name, and providers check the names in a history too. */
function wireName(name: string): string {
  return name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
}

/** Half a surrogate pair, as left by cutting a text, makes providers refuse the whole request. */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString();
}
