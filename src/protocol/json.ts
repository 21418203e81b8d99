import { unlessThrown } from "./errors.ts";

/** Returns undefined if the text is not JSON. */
export function tryParseJson(text: string): unknown {
  return unlessThrown(() => JSON.parse(text));
}

/** Says whether the value is a JSON object, and not a list or null. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
