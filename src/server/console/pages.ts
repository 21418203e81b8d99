import { serveStatic } from "@hono/node-server/serve-static";
import { Hono, type MiddlewareHandler } from "hono";
import { checkHost } from "./origin-checks.ts";

const API_PATH = /^\/(v1|v1beta|berth|upload)(\/|$)/;

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "img-src 'self' data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

/** Serves the built console from `folder`. Every view's URL gets the same page, which holds no data. */
export function pages(folder: string, hosts: string[]): Hono {
  const guarded =
    (route: string, caching: string): MiddlewareHandler =>
    async (context, next) => {
      context.set("route", route);
      checkHost(context, hosts);
      await next();
      context.header("cache-control", context.res.ok ? caching : "no-store");
      context.header("content-security-policy", CONTENT_SECURITY_POLICY);
      context.header("cross-origin-opener-policy", "same-origin");
      context.header("cross-origin-resource-policy", "same-origin");
      context.header("referrer-policy", "same-origin");
      context.header("x-content-type-options", "nosniff");
    };
  const guardPage = guarded("console page", "no-cache");
  const sendPage = serveStatic({ root: folder, path: "index.html" });

  return new Hono()
    .get("/assets/*", guarded("console asset", "max-age=31536000, immutable"), serveStatic({ root: folder }))
    .get("*", async (context, next) => {
      const { path } = context.req;
      const isView = path === "/" || (context.req.header("accept")?.includes("text/html") && !API_PATH.test(path));
      if (!isView) return next();
      await guardPage(context, async () => {
        context.res =
          (await sendPage(context, async () => {})) ?? context.text("Build the console: npm run build", 503);
      });
    });
}
