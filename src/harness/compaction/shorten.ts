import { BYTES_PER_TOKEN, partsTokens } from "../../models/tokens.ts";
import type { Part } from "../../protocol/conversation.ts";

const GAP = "\n[… shortened …]\n";

/** Keeps the head and the tail. */
export function shortenText(text: string, tokens: number): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= tokens * BYTES_PER_TOKEN) return text;
  const half = Math.max(0, Math.floor((tokens * BYTES_PER_TOKEN - Buffer.byteLength(GAP)) / 2) - 2);
  return bytes.subarray(0, half) + GAP + bytes.subarray(bytes.length - half);
}

export function shortenParts(parts: Part[], tokens: number): Part[] {
  return partsTokens(parts) <= tokens ? parts : [{ type: "text", text: shortenText(asText(parts), tokens) }];
}

export function asText(parts: Part[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "(an image)")).join("\n");
}
