import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { type Part, textOf } from "../../protocol/conversation.ts";
import { tryParseJson } from "../../protocol/json.ts";
import type { ToolOutput } from "../tool.ts";
import { imageFormatOf } from "../tools/image-format.ts";
import { MAX_IMAGE_BYTES, MAX_IMAGE_SIDE } from "../tools/read-file.ts";

export const MAX_TEXT_BYTES = 48_000;
export const MAX_STEP_JSON_BYTES = 1_000_000;
export const MAX_IMAGES = 4;

/** Builds what the model is told, and the step's result object. */
export function outputOf(result: CallToolResult): ToolOutput {
  const { content, structuredContent, isError = false } = result;
  const parts = content.map(partOf);
  const images = parts.filter((part) => part.type === "image");
  const lines = parts.flatMap((part) => (part.type === "text" ? part.text : []));
  if (structuredContent !== undefined && !lines.some((line) => isJsonOf(line, structuredContent))) {
    lines.push(JSON.stringify(structuredContent));
  }
  if (images.length > MAX_IMAGES) lines.push(`[Only the first ${MAX_IMAGES} of ${images.length} images are shown.]`);
  const text = capped(lines.join("\n")) || (images.length > 0 ? "" : "(no output)");
  const shown: Part[] = [...(text ? [{ type: "text", text } as const] : []), ...images.slice(0, MAX_IMAGES)];

  const fits = Buffer.byteLength(JSON.stringify(result)) <= MAX_STEP_JSON_BYTES;
  const step_result = {
    result: textOf(shown),
    call_tool_result_json: JSON.stringify(fits ? result : { content: [{ type: "text", text }], isError }),
    ...(fits && structuredContent !== undefined && { structured_content: structuredContent }),
    ...(isError && { is_error: true }),
  };
  return { content: shown, is_error: isError, step_result };
}

function partOf(block: ContentBlock): Part {
  switch (block.type) {
    case "text":
      return { type: "text", text: block.text };
    case "image":
    case "audio":
      return imageOf(block.data) ?? leftOut(block.mimeType);
    case "resource_link":
      return { type: "text", text: `[Resource ${block.name}: ${block.uri}] ${block.description ?? ""}`.trim() };
    case "resource": {
      const { resource } = block;
      if ("text" in resource) return { type: "text", text: `[Resource ${resource.uri}]\n${resource.text}` };
      return imageOf(resource.blob) ?? leftOut(resource.uri);
    }
  }
}

/** A provider refuses a false or oversized image, in this turn and in every later one. */
function imageOf(base64: string): Part | undefined {
  const bytes = Buffer.from(base64, "base64");
  const format = imageFormatOf(bytes);
  const size = bytes.length <= MAX_IMAGE_BYTES && format?.measure(bytes);
  if (!format || !size || Math.max(size.width, size.height) > MAX_IMAGE_SIDE) return undefined;
  return { type: "image", mime_type: format.mimeType, data: bytes.toString("base64") };
}

function leftOut(what: string): Part {
  return { type: "text", text: `[Left out: ${what}, which is not text or an image that can be shown.]` };
}

/** Servers are told to repeat structured content as text. The model needs it once. */
function isJsonOf(text: string, value: unknown): boolean {
  return text === Object(value).result || JSON.stringify(tryParseJson(text)) === JSON.stringify(value);
}

function capped(text: string): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= MAX_TEXT_BYTES) return text;
  // As a stream, the decoder holds back a character that was cut in two.
  const start = new TextDecoder().decode(bytes.subarray(0, MAX_TEXT_BYTES), { stream: true });
  return `${start}\n[Cut at ${MAX_TEXT_BYTES} of ${bytes.length} bytes. Ask the tool for less.]`;
}
