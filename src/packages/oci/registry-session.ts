import * as z from "zod";
import { oneLine, quoted } from "../../bundle/text.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import { authorize } from "./authorize.ts";
import { dockerLogin, type Login } from "./docker-login.ts";
import { type HttpRequest, jsonOf, readBytes, send, userFetch } from "./http.ts";
import { originOf } from "./reference.ts";

export const MAX_PAGES = 1000;
export const MAX_PAGE_BYTES = 4 * 1024 * 1024;
export const MAX_NAMES = 100_000;
const ErrorsSchema = z.object({ errors: z.array(z.object({ message: z.string() })) });
const NamesSchema = z.record(z.string(), z.unknown());

/** How registries are reached. The parts come together, so that a guarded fetch never meets the user's logins. */
export interface RegistryAccess {
  fetch: Fetch;
  login(host: string): Promise<Login | undefined>;
  /** What to do about a refusal. */
  howToSignIn(host: string): string;
}

const USER_ACCESS: RegistryAccess = {
  fetch: userFetch,
  login: dockerLogin,
  howToSignIn: (host) => `Check the name, and sign in with \`docker login ${host}\` or \`oras login ${host}\`.`,
};

/** Requests to one registry within one scope. It signs in when it is challenged, and again when a token expires. */
export class RegistrySession {
  private readonly origin: URL;
  private authorization?: string;

  constructor(
    readonly host: string,
    private readonly scope: string,
    private readonly access = USER_ACCESS,
  ) {
    this.origin = originOf(host);
  }

  async request(path: string | URL, request: HttpRequest = {}): Promise<{ response: Response; at: URL }> {
    const { fetch, login } = this.access;
    const attempt = () =>
      send(fetch, this.origin, new URL(path, this.origin), { ...request, authorization: this.authorization });
    const first = await attempt();
    // A host that the registry redirected to may not ask for the registry's login.
    if (first.response.status !== 401 || first.at.origin !== this.origin.origin) return first;
    await first.response.body?.cancel();
    const challenge = first.response.headers.get("www-authenticate") ?? "";
    this.authorization = await authorize(fetch, this.origin, challenge, this.scope, await login(this.host));
    if (!this.authorization) throw this.denied();
    return attempt();
  }

  /** All pages of a list of tags or repositories. */
  async list(path: string, key: string, what: string): Promise<string[]> {
    const names = new Set<string>();
    let next: string | URL = path;
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const { response, at } = await this.request(next);
      if (!response.ok) throw await this.failure(response, what);
      const bytes = await readBytes(response, MAX_PAGE_BYTES, this.host);
      if (!bytes) {
        const message = `A page of the list for ${what} is over 4 MiB. Name a package and its version.`;
        throw new BerthError("payload_too_large", message);
      }
      const page = NamesSchema.safeParse(jsonOf(bytes)).data;
      const listed = page && z.array(z.string()).safeParse(page[key] ?? []).data;
      if (!listed)
        throw new BerthError("invalid_request", `${this.host} does not answer as a registry. Check the host.`);
      for (const name of listed) names.add(name);
      if (names.size > MAX_NAMES) break;
      const link = /<([^<>]+)>[^,<]*rel="?next/.exec(response.headers.get("link") ?? "")?.[1];
      const url: URL | null = link ? URL.parse(link, at.href) : null;
      if (!url) return [...names];
      next = url;
    }
    const limit = `over ${MAX_NAMES} entries or ${MAX_PAGES} pages`;
    throw new BerthError("payload_too_large", `The list for ${what} has ${limit}. Name a package and its version.`);
  }

  async failure(response: Response, what: string): Promise<BerthError> {
    const { status } = response;
    const errors = ErrorsSchema.safeParse(jsonOf(await readBytes(response, 64 * 1024, this.host))).data?.errors;
    if (status === 401 || status === 403) return this.denied();
    if (status === 404) return new BerthError("not_found", `${what} does not exist. Check its name and version.`);
    const said = errors?.[0] ? ` (${quoted(oneLine(errors[0].message), 200)})` : "";
    const message = `${this.host} answered ${status}${said} for ${what}.`;
    return status >= 500 || status === 429
      ? new BerthError("service_unavailable", `${message} Try again.`)
      : new BerthError("invalid_request", `${message} Check that it is a registry that takes OCI artifacts.`);
  }

  private denied(): BerthError {
    const message = `${this.host} refused access (${this.scope}). ${this.access.howToSignIn(this.host)}`;
    return new BerthError("permission_denied", message);
  }
}
