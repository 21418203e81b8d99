import * as z from "zod";
import { messageOf } from "../../protocol/errors.ts";
import { failure, success } from "../tool.ts";
import type { SearchAnswer, SearchHit } from "../web/search.ts";
import { defineTool, listStep } from "./define-tool.ts";

export const MAX_QUERIES = 5;
/** This is Brave's limit. */
export const MAX_QUERY_LENGTH = 400;
export const MAX_HITS = 8;
export const MAX_SOURCES = 20;
const MAX_URL_LENGTH = 2000;
const MAX_TITLE_LENGTH = 200;
const MAX_SNIPPET_LENGTH = 500;
const MAX_SUMMARY_LENGTH = 6000;

export const googleSearch = defineTool({
  name: "google_search",
  description: "Search the web. Returns titles, URLs and excerpts.",
  parameters: z.object({ queries: z.array(z.string().trim().min(1).max(MAX_QUERY_LENGTH)).min(1).max(MAX_QUERIES) }),
  // An environment with no network may not search either.
  needs: ["fetch", "search"],
  async run({ queries }, { search, signal, meter }) {
    const sections: string[] = [];
    const suggestions: string[] = [];
    // The queries run one after another, since engines limit their rate.
    for (const query of new Set(queries)) {
      const heading = `[Search: ${clip(query, MAX_QUERY_LENGTH)}]`;
      try {
        const answer = await search(query, signal, meter);
        const hits = answer.hits.filter(isWebLink).slice(0, answer.summary ? MAX_SOURCES : MAX_HITS);
        sections.push(`${heading}\n${present({ ...answer, hits })}`);
        suggestions.push(answer.suggestionsHtml ?? linkList(hits));
      } catch (error) {
        signal.throwIfAborted();
        sections.push(`${heading}\nThe search failed. ${clip(messageOf(error), MAX_SNIPPET_LENGTH)}`);
      }
    }
    const output = (suggestions.length > 0 ? success : failure)(sections.join("\n\n"));
    return { ...output, step_result: suggestions.map((search_suggestions) => ({ search_suggestions })) };
  },
  isOptional: true,
  display: () => ({ kind: "search", label: "Search", subject: "queries" }),
  step: listStep("queries"),
  hooks: {
    foreignNames: ["WebSearch", "google_web_search"],
    copilotName: "web_search",
    foreignInputs: ({ queries }) => [queries].flat().map((query) => ({ query })),
  },
});

function isWebLink({ url }: SearchHit): boolean {
  return url.length <= MAX_URL_LENGTH && /^https?:\/\/[^\r\n]+$/i.test(url);
}

function present({ hits, summary }: SearchAnswer): string {
  if (hits.length === 0) return "No results. Try other words.";
  const entries = hits.map(({ title, url, date, snippet = "" }, index) =>
    [
      `${index + 1}. ${clip(title, MAX_TITLE_LENGTH)}${date ? ` (${date})` : ""}`,
      url,
      clip(snippet, MAX_SNIPPET_LENGTH),
    ]
      .filter(Boolean)
      .join("\n   "),
  );
  return [...(summary ? [clip(summary, MAX_SUMMARY_LENGTH), "Sources:"] : []), ...entries].join("\n");
}

/** Clients show `search_suggestions` as HTML. */
function linkList(hits: SearchHit[]): string {
  const items = hits.map(
    ({ url, title }) => `<li><a href="${escapeHtml(url)}">${escapeHtml(clip(title, MAX_TITLE_LENGTH) || url)}</a></li>`,
  );
  return `<ul>${items.join("")}</ul>`;
}

function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Makes one line, and never cuts inside a surrogate pair. */
function clip(text: string, length: number): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length > length ? `${line.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : line;
}
