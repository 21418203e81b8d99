import { BerthError, messageOf } from "../protocol/errors.ts";
import { readBody } from "../protocol/fetch.ts";

export const MAX_BODY_MB = 32;
const MAX_BODY_BYTES = MAX_BODY_MB * 1024 * 1024;
export const MAX_NESTING = 64;
export const MAX_VALUES = 100_000;
/** These hold the client's own JSON, in which a null means something. */
const OPAQUE_FIELDS = new Set(["parameters", "result", "user_metadata"]);

/** The SDKs' Content-Type says nothing about the body, so it is not consulted. */
export async function readJsonBody(request: Request): Promise<unknown> {
  const isTooLarge = Number(request.headers.get("content-length")) > MAX_BODY_BYTES;
  const read = isTooLarge ? undefined : await readBody(request, MAX_BODY_BYTES);
  if (!read || read.cut) {
    throw new BerthError("payload_too_large", `The body is over ${MAX_BODY_MB} MB. Send large files as sources.`);
  }
  const text = new TextDecoder().decode(read.bytes) || "{}";
  checkShape(text);
  const body = parse(text);
  dropNulls(body);
  return body;
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new BerthError("invalid_request", `The body is not JSON: ${messageOf(error)}.`);
  }
}

/** This runs before parsing, where two bytes of text can take a hundred bytes of memory. */
function checkShape(text: string): void {
  let depth = 0;
  let values = 0;
  let startsValue = true;
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at);
    if (character <= " ") continue;
    const opens = character === "[" || character === "{";
    if (character === "]" || character === "}") depth--;
    else if (startsValue && ++values > MAX_VALUES) {
      throw new BerthError("payload_too_large", `The body has over ${MAX_VALUES} values. Send large data as a file.`);
    }
    if (opens && ++depth > MAX_NESTING) {
      throw new BerthError("invalid_request", `The body is nested more than ${MAX_NESTING} levels deep. Flatten it.`);
    }
    if (character === '"') for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === "\\") at++;
    startsValue = opens || character === ",";
  }
}

/** As at Google, a field that is null is unset. */
function dropNulls(value: unknown): void {
  if (typeof value !== "object" || value === null) return;
  for (const [key, member] of Object.entries(value)) {
    if (member === null && !Array.isArray(value)) Reflect.deleteProperty(value, key);
    else if (!OPAQUE_FIELDS.has(key)) dropNulls(member);
  }
}
