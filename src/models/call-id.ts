import { randomBytes } from "node:crypto";

export function newCallId(): string {
  return `call_${randomBytes(12).toString("hex")}`;
}

/** Anthropic limits the characters of an id, and chat completions its length. */
export function isPortableCallId(id: string): boolean {
  return /^[\w-]{1,40}$/.test(id);
}
