import { isIPv6 } from "node:net";
import { LINK_MINUTES } from "../../runtime/access/sessions.ts";
import { signInLink } from "../../server/console/link.ts";
import type { Settings } from "../../settings/settings.ts";
import { Api } from "../api.ts";
import { plain, tell } from "../terminal.ts";

export async function printConsoleLink(_: object, settings: Settings): Promise<void> {
  const { server, host, port } = settings;
  const token = await (server ? remoteToken(settings) : localToken(settings));
  tell(`This link signs in once, within ${LINK_MINUTES} minutes${server ? "" : ", while berth serve is running"}:`);
  console.log(plain(signInLink(server ?? `http://${isIPv6(host) ? `[${host}]` : host}:${port}`, token)));
}

async function remoteToken(settings: Settings): Promise<string> {
  const api = await Api.open(settings);
  return (await api.call<{ token: string }>("POST", "/berth/v1/console/links")).token;
}

async function localToken(settings: Settings): Promise<string> {
  const runtime = await (await import("../local-runtime.ts")).openLocalRuntime(settings);
  return runtime.sessions.createLink({ project: settings.project, key_hash: null }).finally(runtime.close);
}
