import { isAscii, isUtf8 } from "node:buffer";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { unlessThrown } from "../../protocol/errors.ts";

const SNIFF_BYTES = 8000;
const IN_HEADER = /;\s*charset\s*=\s*["']?([\w:.-]+)/i;
const IN_MARKUP = /<(?:meta\s[^<>]{0,200}?charset|\?xml\s[^<>]{0,200}?encoding)\s*=\s*["']?([\w:.-]+)/i;

/** Decodes by the byte order mark, else the header, else the markup's own declaration, else what the bytes fit. */
export function decodeText(bytes: Buffer, contentType: string): string {
  const marked = getBOMEncoding(bytes) ?? undefined;
  const head = bytes.toString("latin1", 0, SNIFF_BYTES);
  // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
  const declared = /^\s*</.test(head) ? IN_MARKUP.exec(head)?.[1]?.replace(/^utf-16.*/i, "utf-8") : undefined;
  const encoding = [marked, IN_HEADER.exec(contentType)?.[1], declared].find(isKnown) ?? guess(bytes);
  // Streaming drops a character that the size limit cut. It also avoids a shortcut in some Node releases that reads
  // windows-1252 as Latin-1.
  return new TextDecoder(encoding).decode(bytes, { stream: true });
}

function isKnown(label: string | undefined): boolean {
  return label !== undefined && Boolean(unlessThrown(() => new TextDecoder(label)));
}

function guess(bytes: Buffer): string {
  if (isUtf8(bytes)) return "utf-8";
  // The size limit may have cut the last character, so judge by the ones before it, if any is beyond ASCII.
  const lastCharacter = bytes.findLastIndex((byte) => byte >= 0xc0);
  const before = bytes.subarray(0, lastCharacter);
  return bytes.length - lastCharacter < 4 && isUtf8(before) && !isAscii(before) ? "utf-8" : "windows-1252";
}
