import * as z from "zod";
import { fairShare } from "../../bundle/text.ts";
import { failure, success } from "../tool.ts";
import { type Page, readPage } from "../web/read-page.ts";
import { defineTool, listStep, optional } from "./define-tool.ts";

export const MAX_URLS = 10;
export const MAX_URL_LENGTH = 8000;
/** The pages of one call share this limit. */
export const MAX_CHARACTERS = 40_000;

export const urlContext = defineTool({
  name: "url_context",
  description: "Read web pages as Markdown. Long pages come in parts.",
  parameters: z.object({
    urls: z.array(z.string()).min(1).max(MAX_URLS),
    whole_page: optional(z.boolean()).describe("Keep menus and link lists too"),
    offset: optional(z.number().min(0)).describe("To continue a page"),
  }),
  needs: ["fetch"],
  async run({ urls, whole_page = false, offset = 0 }, { fetch, signal }) {
    if (urls.some((url) => url.length > MAX_URL_LENGTH)) {
      return failure(`A URL may have up to ${MAX_URL_LENGTH} characters. Send longer requests with code_execution.`);
    }
    const pages = await Promise.all(
      [...new Set(urls)].map(async (url) => ({
        url,
        ...(await readPage(fetch, normalUrl(url), whole_page, signal)),
      })),
    );
    const start = Math.floor(offset);
    const lengths = pages.map(({ text }) => Math.max(text.length - start, 0));
    const share = fairShare(lengths, MAX_CHARACTERS);
    const text = pages.map((page) => present(page, start, share, whole_page)).join("\n\n");
    const output = pages.some(({ status }) => status === "success") ? success(text) : failure(text);
    return { ...output, step_result: pages.map(({ url, status }) => ({ url, status })) };
  },
  isOptional: true,
  isParallelSafe: true,
  display: () => ({ kind: "fetch", label: "Fetch", subject: "urls" }),
  step: listStep("urls"),
  hooks: {
    arguments: ({ urls }) => (Array.isArray(urls) ? { urls: urls.map((url) => normalUrl(String(url))) } : {}),
    foreignNames: ["WebFetch", "web_fetch"],
    copilotName: "web_fetch",
    foreignInputs: ({ urls }) => [urls].flat().map((url) => ({ url, prompt: [urls].flat().join(" ") })),
  },
});

/** Text that is no URL stays as it is, for the tool to refuse. */
function normalUrl(given: string): string {
  const address = given.trim();
  // Models leave out the scheme, as people do.
  const hasNoScheme = /^[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)/.test(address);
  return URL.parse(hasNoScheme ? `https://${address}` : address)?.href ?? address;
}

function present(page: Page & { url: string }, start: number, share: number, whole: boolean): string {
  const { url, redirectedTo, status, text } = page;
  const heading = `[${url}${redirectedTo ? `, redirected to ${redirectedTo}` : ""}]`;
  if (status !== "success") return `${heading}\nNot read. ${text.slice(0, MAX_CHARACTERS / MAX_URLS)}`;
  if (start >= text.length) return `${heading}\nThe page has only ${text.length} characters. Use a smaller offset.`;
  if (start + share >= text.length) return `${heading}\n${text.slice(start)}`;
  // Half of a surrogate pair is not valid text, and providers refuse it.
  const part = text.slice(start, start + share).replace(/[\ud800-\udbff]$/, "");
  const next = `${whole ? "whole_page=true and " : ""}offset=${start + part.length}`;
  return (
    `${heading}\n${part}\n` +
    `[Cut here: the page has ${text.length} characters. To go on, call url_context with this URL alone and ${next}.]`
  );
}
