import * as z from "zod";
import { askEngine, type EngineOptions, endpoint } from "./ask-engine.ts";
import type { Search } from "./search.ts";

export const MAX_WORDS = 50;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'", "#39": "'" };

const text = z.string().nullish();
const reply = z.object({
  type: z.literal("search"),
  /** This is absent when nothing was found. */
  web: z
    .object({ results: z.array(z.object({ url: z.string(), title: z.string(), description: text, page_age: text })) })
    .nullish(),
});

const checkKey = "The operator should check BERTH_BRAVE_KEY.";
// A wrong key is a 422.
const advice = { 401: checkKey, 403: checkKey, 422: checkKey };

export function braveSearch({ key, fetch, url = "https://api.search.brave.com" }: EngineOptions): Search {
  const engine = { name: "Brave Search", fetch, reply, advice, key };
  const headers = { accept: "application/json", "x-subscription-token": key };
  return async (q, signal) => {
    if (q.split(/\s+/).length > MAX_WORDS) throw new Error(`A query may have up to ${MAX_WORDS} words. Shorten it.`);
    const address = endpoint(url, "/res/v1/web/search", { q, count: "10", text_decorations: "false" });
    const { web } = await askEngine(engine, address, { headers, signal });
    return {
      hits: (web?.results ?? []).map(({ url, title, description, page_age }) => ({
        url,
        title: unescapeHtml(title),
        snippet: unescapeHtml(description ?? ""),
        date: page_age?.slice(0, 10),
      })),
    };
  };
}

function unescapeHtml(html: string): string {
  return html.replace(/&(amp|lt|gt|quot|#x27|#39);/g, (entity, name) => ENTITIES[name] ?? entity);
}
