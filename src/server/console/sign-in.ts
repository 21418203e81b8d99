import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import * as z from "zod";
import { BerthError } from "../../protocol/errors.ts";
import { validate } from "../../protocol/validate.ts";
import { hashOfKey } from "../../runtime/access/keys.ts";
import { type Grant, SESSION_SECONDS, type SessionSecrets } from "../../runtime/access/sessions.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Authenticate, apiKeyOf, keyAuthenticator, projectOfHash } from "../authenticate.ts";
import { readJsonBody } from "../json-body.ts";
import { checkHost, checkOrigin } from "./origin-checks.ts";

export const MAX_SIGN_IN_KIB = 16;
const SESSION = "/berth/v1/console/session";
const LINKS = "/berth/v1/console/links";

const SignInSchema = z.union([z.strictObject({ token: z.string() }), z.strictObject({ key: z.string().trim() })]);

/** This is the only JSON that is read before the sender is known. */
const smallBody = bodyLimit({
  maxSize: MAX_SIGN_IN_KIB * 1024,
  onError() {
    throw new BerthError(
      "payload_too_large",
      `A sign-in is over ${MAX_SIGN_IN_KIB} KiB. Send only an API key or a link's token.`,
    );
  },
});

export interface SignInOptions {
  serverKey: string;
  /** The console is served under these names, besides loopback and the address that a request reached. */
  hosts: string[];
}

/** Returns the routes that begin and end sessions, and an authenticator that accepts a key or a session. */
export function signIn(
  { keys, sessions, berthVersion: version }: Runtime,
  { serverKey, hosts }: SignInOptions,
): { routes: Hono; authenticate: Authenticate } {
  const withKey = keyAuthenticator(serverKey, keys);
  const projectOf = projectOfHash(serverKey, keys);
  const isLive = async (grant?: Grant): Promise<boolean> =>
    Boolean(grant?.key_hash && (await projectOf(grant.key_hash)));

  function checkBrowser(context: Context): void {
    checkHost(context, hosts);
    checkOrigin(context);
  }

  async function withSession(context: Context): Promise<string> {
    checkBrowser(context);
    const grant = await sessions.find(secretsIn(context));
    if (grant && (await isLive(grant))) return grant.project;
    throw new BerthError("authentication", "You are not signed in, or your session has ended. Sign in again.");
  }

  async function grantOf(given: z.infer<typeof SignInSchema>): Promise<Grant> {
    if ("key" in given) {
      const key_hash = hashOfKey(given.key);
      const project = await projectOf(key_hash);
      if (project) return { project, key_hash };
      throw new BerthError("authentication", "That key is not one of this server's, or it was revoked.");
    }
    const link = await sessions.spendLink(given.token);
    const grant = link && { project: link.project, key_hash: link.key_hash ?? hashOfKey(serverKey) };
    if (grant && (await isLive(grant))) return grant;
    throw new BerthError("authentication", "That link was used already, or has expired. Get another: berth console");
  }

  const routes = new Hono();
  for (const path of [SESSION, LINKS]) {
    routes.use(path, (context, next) => {
      context.set("route", path);
      context.header("cache-control", "no-store");
      return next();
    });
  }
  routes.get(SESSION, async (context) => context.json({ project: await withSession(context), version }));
  routes.post(SESSION, smallBody, async (context) => {
    checkBrowser(context);
    const grant = await grantOf(validate(SignInSchema, await readJsonBody(context.req.raw)));
    await sessions.end(secretsIn(context));
    const { cookie, proof } = await sessions.open(grant);
    const secure = context.req.header("origin")?.startsWith("https:");
    setCookie(context, cookieName(context), cookie, {
      httpOnly: true,
      sameSite: "Strict",
      secure,
      maxAge: SESSION_SECONDS,
    });
    return context.json({ proof });
  });
  routes.delete(SESSION, async (context) => {
    checkBrowser(context);
    await sessions.end(secretsIn(context));
    deleteCookie(context, cookieName(context));
    return context.json({});
  });
  // A session cannot ask for a link, or it could renew itself for ever.
  routes.post(LINKS, async (context) => {
    const project = await withKey(context);
    const token = await sessions.createLink({ project, key_hash: hashOfKey(apiKeyOf(context) ?? "") });
    return context.json({ token });
  });

  const usesSession = (context: Context): boolean => !apiKeyOf(context) && Boolean(secretsIn(context).proof);
  return { routes, authenticate: (context) => (usesSession(context) ? withSession(context) : withKey(context)) };
}

/** The name includes the port, so that two servers on one host do not sign each other out. */
function cookieName({ req }: Context): string {
  return `berth_session_${new URL(req.url).port}`;
}

/** An image or a download cannot send a header, so it has the proof in its query. */
function secretsIn(context: Context): SessionSecrets {
  const proof = context.req.header("x-berth-proof") ?? context.req.query("proof") ?? "";
  return { cookie: getCookie(context, cookieName(context)) ?? "", proof };
}
