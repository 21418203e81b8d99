import { unescape as decodePercent } from "node:querystring";
import * as z from "zod";
import type { Fetch } from "../../protocol/fetch.ts";
import { askEngine, endpoint } from "./ask-engine.ts";
import type { Search } from "./search.ts";

const text = z.string().nullish();
const reply = z.object({
  results: z.array(z.object({ url: text, title: text, content: text, publishedDate: text })),
  /** Each entry pairs an engine's name with its problem. */
  unresponsive_engines: z.array(z.array(z.unknown())).default([]),
});

const advice = {
  403: "The operator must add json to search.formats in its settings.yml.",
  429: "The operator must let Berth past its limiter.",
};

/** `url` is the instance's home page. A user and password in it are sent as basic authentication. */
export function searxngSearch({ url, fetch }: { url: string; fetch: Fetch }): Search {
  const { origin, pathname, username, password } = new URL(url);
  const home = origin + pathname.replace(/\/search\/?$/, "");
  const key = username || password ? Buffer.from(decodePercent(`${username}:${password}`)).toString("base64") : "";
  const headers: Record<string, string> = key ? { authorization: `Basic ${key}` } : {};
  const engine = { name: "SearXNG", fetch, reply, advice, key };
  return async (q, signal) => {
    const address = endpoint(home, "/search", { q, format: "json" });
    const { results, unresponsive_engines } = await askEngine(engine, address, { headers, signal });
    if (results.length === 0 && unresponsive_engines.length > 0) {
      const troubles = unresponsive_engines.map((pair) => pair.slice(0, 2).join(": ")).join("; ");
      throw new Error(`SearXNG found nothing, but some of its engines did not answer (${troubles}).`);
    }
    return {
      hits: results.flatMap(({ url, title, content, publishedDate }) =>
        url ? [{ url, title: title ?? "", snippet: content ?? undefined, date: publishedDate?.slice(0, 10) }] : [],
      ),
    };
  };
}
