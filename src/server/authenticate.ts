import type { Context } from "hono";
import { BerthError } from "../protocol/errors.ts";
import { hashOfKey, type Keys } from "../runtime/access/keys.ts";
import { DEFAULT_PROJECT } from "../runtime/runtime.ts";

/** Resolves with the caller's project. */
export type Authenticate = (context: Context) => Promise<string>;

export function apiKeyOf({ req }: Context): string | undefined {
  return req.header("x-goog-api-key") ?? req.header("authorization")?.match(/^(?!Basic )(?:Bearer )?(.*)/i)?.[1];
}

/** `serverKey` opens the default project. Only hashes are compared, so the time taken tells nothing about a key. */
export function projectOfHash(serverKey: string, keys: Keys): (hash: string) => Promise<string | undefined> {
  const serverHash = hashOfKey(serverKey);
  return async (hash) => (hash === serverHash ? DEFAULT_PROJECT : keys.projectOf(hash));
}

export function keyAuthenticator(serverKey: string, keys: Keys): Authenticate {
  const projectOf = projectOfHash(serverKey, keys);
  return async (context) => {
    const given = apiKeyOf(context);
    const project = given && (await projectOf(hashOfKey(given)));
    if (project) return project;
    const cause = given ? "The API key is not valid, or was revoked." : "There is no API key.";
    throw new BerthError("authentication", `${cause} Send this server's key in the x-goog-api-key header.`);
  };
}
