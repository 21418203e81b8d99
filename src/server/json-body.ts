import { BerthError, messageOf } from "../protocol/errors.ts";

const MAX_BODY_MB = 32;
const MAX_NESTING = 64;
/** These hold the client's own JSON, in which a null means something. */
const OPAQUE_FIELDS = new Set(["parameters", "result", "user_metadata"]);

/** The SDKs' Content-Type says nothing about the body, so it is not consulted. */
export async function readJsonBody(request: Request): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  checkSize(Number(request.headers.get("content-length")));
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    checkSize(size);
    chunks.push(chunk);
  }
  const body = parse(new TextDecoder().decode(Buffer.concat(chunks)) || "{}");
  dropUnset(body, 1, false);
  return body;
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new BerthError("invalid_request", `The body is not JSON: ${messageOf(error)}.`);
  }
}

function checkSize(bytes: number): void {
  if (bytes > MAX_BODY_MB * 1024 * 1024) {
    throw new BerthError("payload_too_large", `The body is over ${MAX_BODY_MB} MB. Send large files as sources.`);
  }
}

/** As at Google, a field that is null is unset. Also the one walk that bounds the nesting. */
function dropUnset(value: unknown, depth: number, isOpaque: boolean): void {
  if (!isObject(value)) return;
  if (depth > MAX_NESTING) {
    throw new BerthError("invalid_request", `The body is nested more than ${MAX_NESTING} levels deep. Flatten it.`);
  }
  for (const [key, member] of Object.entries(value)) {
    if (member === null && !isOpaque && !Array.isArray(value)) Reflect.deleteProperty(value, key);
    else dropUnset(member, depth + 1, isOpaque || OPAQUE_FIELDS.has(key));
  }
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}
