import { BerthError, messageOf } from "../protocol/errors.ts";

const MAX_BODY_MB = 32;
const MAX_NESTING = 64;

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
  checkNesting(body, 1);
  // As at Google, a field that is null is unset.
  return isObject(body) && !Array.isArray(body)
    ? Object.fromEntries(Object.entries(body).filter(([, v]) => v !== null))
    : body;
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

function checkNesting(value: unknown, depth: number): void {
  if (!isObject(value)) return;
  if (depth > MAX_NESTING) {
    throw new BerthError("invalid_request", `The body is nested more than ${MAX_NESTING} levels deep. Flatten it.`);
  }
  for (const member of Object.values(value)) checkNesting(member, depth + 1);
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}
