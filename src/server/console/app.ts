import type { Hono } from "hono";
import type { Log } from "../../runtime/log.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { createApp } from "../app.ts";
import { pages } from "./pages.ts";
import { type SignInOptions, signIn } from "./sign-in.ts";

/** Serves the API, and beside it the console that was built into `folder`. */
export function appWithConsole(runtime: Runtime, options: SignInOptions & { folder: string }, log: Log): Hono {
  const { routes, authenticate } = signIn(runtime, options);
  return createApp(runtime, authenticate, log).route("/", routes).route("/", pages(options.folder, options.hosts));
}
