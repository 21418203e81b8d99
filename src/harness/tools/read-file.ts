import * as z from "zod";
import { failure, success, type ToolContext, type ToolOutput } from "../tool.ts";
import { optional } from "./define-tool.ts";
import { defineFileTool, readStart } from "./file-tool.ts";
import { type ImageFormat, imageFormatOf } from "./image-format.ts";

export const MAX_TEXT_BYTES = 48_000;
const SNIFF_BYTES = 8000;
/** This is 5 MB in base64. This and the longest side are Anthropic's limits. */
export const MAX_IMAGE_BYTES = 3_750_000;
export const MAX_IMAGE_SIDE = 8000;
const NEWLINE = 0x0a;

interface Range {
  offset: number;
  firstLine: number;
  lastLine: number;
}

export const readFile = defineFileTool({
  name: "read_file",
  description: "Read a text file, or look at a PNG, JPEG, GIF or WebP image. Long text comes in parts.",
  parameters: z.object({
    path: z.string(),
    start_line: optional(z.number()).describe("The first line is 1"),
    end_line: optional(z.number()).describe("Inclusive"),
    byte_offset: optional(z.number().min(0)).describe("To continue within a very long line"),
  }),
  async run({ path, start_line = 1, end_line = 0, byte_offset = 0 }, context) {
    const start = await readStart(context.sandbox, path, SNIFF_BYTES);
    if (start.length === 0) return success("(empty file)");
    const format = imageFormatOf(start);
    if (format) return readImage(path, format, context);
    if (start.includes(0)) {
      return failure(
        `${path} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image. Inspect or convert it with code_execution, ` +
          "for example with Python, od -c, or iconv -f UTF-16.",
      );
    }
    const firstLine = Math.max(Math.floor(start_line), 1);
    // Models write 0 or -1 for "to the end".
    const lastLine = end_line < 1 ? Number.POSITIVE_INFINITY : Math.floor(end_line);
    if (lastLine < firstLine) return failure(`end_line must be at least start_line, which is ${firstLine}.`);
    return readText(path, { offset: Math.floor(byte_offset), firstLine, lastLine }, context);
  },
  isParallelSafe: true,
  display: () => ({ kind: "read", label: "Read", subject: "path" }),
  renamed: {
    name: "view_file",
    arguments: (args) => ({
      AbsolutePath: args.path,
      StartLine: args.start_line,
      EndLine: args.end_line,
      ContentOffset: args.byte_offset,
    }),
  },
  hooks: { foreignNames: ["Read", "read_file"], copilotName: "view", cursorEvent: "beforeReadFile" },
});

async function readImage(path: string, format: ImageFormat, { sandbox }: ToolContext): Promise<ToolOutput> {
  const bytes = await readStart(sandbox, path, MAX_IMAGE_BYTES + 1);
  const tooLarge = failure(
    `${path} is too large to look at: the limits are ${MAX_IMAGE_BYTES} bytes and ${MAX_IMAGE_SIDE} pixels a side. ` +
      "Save a smaller copy with code_execution and read that.",
  );
  if (bytes.length > MAX_IMAGE_BYTES) return tooLarge;
  const size = format.measure(bytes);
  if (!size?.width || !size.height) {
    return failure(`${path} starts like ${format.mimeType} but is damaged or cut short. Make or fetch it again.`);
  }
  if (Math.max(size.width, size.height) > MAX_IMAGE_SIDE) return tooLarge;
  return { content: [{ type: "image", mime_type: format.mimeType, data: bytes.toString("base64") }], is_error: false };
}

async function readText(path: string, range: Range, context: ToolContext): Promise<ToolOutput> {
  const { bytes, position, linesSkipped } = await select(path, range, context);
  if (bytes.length === 0) {
    if (range.offset > 0) return failure(`That is past the end of ${path}. Use a smaller byte_offset or start_line.`);
    return failure(`${path} ends at line ${linesSkipped}. Use a smaller start_line.`);
  }
  const decode = (part: Buffer): string => new TextDecoder("utf-8", { ignoreBOM: position > 0 }).decode(part);
  if (bytes.length <= MAX_TEXT_BYTES) return success(decode(bytes) || "(empty file)");

  const wholeLines = bytes.lastIndexOf(NEWLINE, MAX_TEXT_BYTES - 1) + 1;
  const shown = wholeLines || characterStart(bytes, MAX_TEXT_BYTES);
  const text = decode(bytes.subarray(0, shown));
  const next =
    wholeLines && range.offset === 0
      ? `start_line=${range.firstLine + text.split("\n").length - 1}`
      : `byte_offset=${position + shown} and no line numbers`;
  const { size } = await context.sandbox.stat(path);
  return success(`${text}\n[Cut here: the file has ${size} bytes. To go on, call read_file with ${next}.]`);
}

/** Streams to the wanted lines, counted from the offset, and keeps little more of them than can be shown. */
async function select(
  path: string,
  { offset, firstLine, lastLine }: Range,
  { sandbox, signal }: ToolContext,
): Promise<{ bytes: Buffer; position: number; linesSkipped: number }> {
  const kept: Buffer[] = [];
  let size = 0;
  let position = offset;
  let line = 1;
  let linesSkipped = 0;
  reading: for await (const chunk of (await sandbox.read(path, { offset })) as AsyncIterable<Buffer>) {
    signal.throwIfAborted();
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline + 1;
      if (line < firstLine) {
        position += end - start;
        linesSkipped = line;
      } else {
        kept.push(chunk.subarray(start, end));
        size += end - start;
      }
      if (newline >= 0) line++;
      if (line > lastLine || size > MAX_TEXT_BYTES) break reading;
      start = end;
    }
  }
  return { bytes: Buffer.concat(kept), position, linesSkipped };
}

/** Steps back from `index` over the continuation bytes of a UTF-8 character. */
function characterStart(bytes: Buffer, index: number): number {
  let start = index;
  while (start > index - 3 && (bytes.readUInt8(start) & 0xc0) === 0x80) start--;
  return start;
}
