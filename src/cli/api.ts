import * as z from "zod";
import { BerthError, isErrorCode, messageOf, unlessMissing } from "../protocol/errors.ts";
import type { Fetch } from "../protocol/fetch.ts";
import type { Settings, Variables } from "../settings/settings.ts";

const ErrorBodySchema = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

/** A tagged template for paths: `path\`/agents/${id}\`` keeps each value inside its own segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** The HTTP API, of a server or of the local data folder, so that one command serves both. */
export class Api {
  private constructor(
    private readonly fetch: Fetch,
    readonly close: () => Promise<void>,
  ) {}

  static async open(settings: Settings, dotenv?: Variables): Promise<Api> {
    const { server, apiKey } = settings;
    if (!server) {
      const local = await (await import("./local-runtime.ts")).localApi(settings, dotenv);
      return new Api(local.fetch, local.close);
    }
    if (!apiKey) throw new BerthError("authentication", `Set BERTH_API_KEY to a key of ${server}.`);
    if (settings.project !== "default") {
      const fix = `Set BERTH_API_KEY to a key of ${settings.project}, and leave out --project and BERTH_PROJECT.`;
      throw new BerthError("invalid_request", `On a server, the key decides the project. ${fix}`);
    }
    const fetchRemote: Fetch = (route, init) =>
      fetch(server.replace(/(\/v1(beta)?)?\/*$/, "") + route, {
        ...init,
        headers: { ...init?.headers, "x-goog-api-key": apiKey },
        redirect: "error",
      }).catch((error) => {
        const message = `Cannot reach ${server}: ${messageOf(error.cause ?? error)}. Check --server.`;
        throw new BerthError("failed_precondition", message);
      });
    return new Api(fetchRemote, async () => {});
  }

  /** Rejects with the server's own error. A route with no prefix is under `/v1beta`. */
  async send(route: string, init?: RequestInit): Promise<Response> {
    const response = await this.fetch(/^\/(berth|upload)\//.test(route) ? route : `/v1beta${route}`, init);
    if (response.ok) return response;
    if (response.status === 401)
      throw new BerthError("authentication", "The server refused BERTH_API_KEY. Set it to one of its keys.");
    const { data } = ErrorBodySchema.safeParse(await response.json().catch(() => undefined));
    if (!data) throw new BerthError("api_error", `The server answered ${response.status}. Is it a Berth server?`);
    throw new BerthError(isErrorCode(data.error.code) ? data.error.code : "api_error", data.error.message);
  }

  async call<Answer>(method: string, route: string, body?: object): Promise<Answer> {
    return (await this.send(route, { method, body: body && JSON.stringify(body) })).json() as Promise<Answer>;
  }

  /** Undefined when there is no such thing. */
  find<Answer>(route: string): Promise<Answer | undefined> {
    return this.call<Answer>("GET", route).catch(unlessMissing);
  }

  /** The items of every page, up to a limit. */
  async list<Item>(route: string, plural: string, limit = Number.POSITIVE_INFINITY): Promise<Item[]> {
    const items: Item[] = [];
    const query = new URLSearchParams({ page_size: String(Math.min(limit, 1000)) });
    for (;;) {
      const page = await this.call<Record<string, unknown>>(
        "GET",
        `${route}${route.includes("?") ? "&" : "?"}${query}`,
      );
      items.push(...(page[plural] as Item[]));
      if (!page.next_page_token || items.length >= limit) return items.slice(0, limit);
      query.set("page_token", String(page.next_page_token));
    }
  }
}
