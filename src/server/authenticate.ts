import { createHash, timingSafeEqual } from "node:crypto";
import type { Context } from "hono";
import { BerthError } from "../protocol/errors.ts";
import { DEFAULT_PROJECT } from "../runtime/runtime.ts";

/** Resolves with the caller's project. */
export type Authenticate = (context: Context) => Promise<string>;

export function byKey(apiKey: string): Authenticate {
  return async ({ req }) => {
    const given = req.header("x-goog-api-key") ?? req.header("authorization")?.replace(/^Bearer /i, "");
    if (given && timingSafeEqual(hash(given), hash(apiKey))) return DEFAULT_PROJECT;
    const cause = given ? "The API key is not valid." : "There is no API key.";
    throw new BerthError("authentication", `${cause} Send this server's key in the x-goog-api-key header.`);
  };
}

function hash(key: string): Buffer {
  return createHash("sha256").update(key).digest();
}
