import * as z from "zod";

const REDACTED = "[redacted]";

/** A rule's `transform` and an MCP server have these headers. Their values are secrets. */
export const SecretHeadersSchema = z.record(
  z.string(),
  z
    .string()
    .refine((value) => value !== REDACTED, "this is the mask that Berth shows for a secret; send the real value"),
);

/** Copies a request or resource for showing: secret headers keep their names and lose their values. */
export function redacted<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(redacted) as Value;
  if (typeof value !== "object" || value === null) return value;
  const members = Object.entries(value).map(([key, member]) => {
    if (key === "transform" || key === "headers") return [key, masked(member)];
    // These hold the client's own names, which may be any word.
    return [key, key === "parameters" || key === "env" || key === "labels" ? member : redacted(member)];
  });
  return Object.fromEntries(members);
}

function masked(headers: object | undefined): object | undefined {
  if (Array.isArray(headers)) return headers.map(masked);
  return headers && Object.fromEntries(Object.keys(headers).map((name) => [name, REDACTED]));
}
