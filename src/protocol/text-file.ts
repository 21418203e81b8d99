import { isUtf8 } from "node:buffer";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

export const NOT_UTF8 = "This file is not UTF-8 text, or UTF-16 with a byte-order mark. Save it as UTF-8.";

/** Decodes as the WHATWG Encoding Standard does: by the byte-order mark, or else as UTF-8. Bad bytes become U+FFFD. */
export function decodeBytes(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** Decodes a user's file, with `\n` line ends. Returns undefined if it is binary or would lose characters. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const text = decodeBytes(bytes);
  const isDamaged = text.includes("\0") || (text.includes("\uFFFD") && !isUtf8(bytes));
  return isDamaged ? undefined : text.replace(/\r\n?/g, "\n");
}

/** Encodes an edited text with the encoding and byte-order mark that its file had. */
export function encodeLike(original: Uint8Array, text: string): Buffer {
  const encoding = getBOMEncoding(original);
  if (!encoding) return Buffer.from(text);
  const bytes = Buffer.from(`\uFEFF${text}`, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}
