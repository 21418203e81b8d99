import type { McpOrigin } from "../../protocol/events.ts";
import { sha256 } from "../../protocol/sha256.ts";

const MAX_LENGTH = 64;
const DIGEST_LENGTH = 8;
/** Every provider accepts such a name. */
const PORTABLE = /^[A-Za-z_][\w-]{0,63}$/;

/** Returns `server__tool`, or a similar name with a digest. No built-in tool has `__` in its name. */
export function modelNameOf({ server, tool }: McpOrigin, taken: ReadonlySet<string>): string {
  const wanted = `${server}__${tool}`;
  const stem = `${server.slice(0, 20)}__${tool}`
    .replace(/[^\w-]/g, "_")
    .replace(/^(?=[\d-])/, "_")
    .slice(0, MAX_LENGTH - DIGEST_LENGTH - 1);
  let name = wanted;
  for (let attempt = 0; !PORTABLE.test(name) || taken.has(name); attempt++) {
    const digest = sha256(`${server}:${tool}:${attempt}`);
    name = `${stem}_${digest.slice(0, DIGEST_LENGTH)}`;
  }
  return name;
}
