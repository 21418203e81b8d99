import type { Context } from "hono";
import { BerthError } from "../protocol/errors.ts";
import { hashOfKey, type Keys } from "../runtime/keys.ts";
import { DEFAULT_PROJECT } from "../runtime/runtime.ts";

/** Resolves with the caller's project. */
export type Authenticate = (context: Context) => Promise<string>;

/** `serverKey` opens the default project. Only hashes are compared, so the time taken tells nothing about a key. */
export function byKey(serverKey: string, keys: Keys): Authenticate {
  const serverHash = hashOfKey(serverKey);
  return async ({ req }) => {
    const given = req.header("x-goog-api-key") ?? req.header("authorization")?.replace(/^Bearer /i, "");
    const hash = given && hashOfKey(given);
    const project = hash && (hash === serverHash ? DEFAULT_PROJECT : await keys.projectOf(hash));
    if (project) return project;
    const cause = given ? "The API key is not valid, or was revoked." : "There is no API key.";
    throw new BerthError("authentication", `${cause} Send this server's key in the x-goog-api-key header.`);
  };
}
