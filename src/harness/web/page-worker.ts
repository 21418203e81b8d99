import { parentPort, workerData } from "node:worker_threads";
import { Defuddle } from "defuddle/node";
import type { HtmlPage } from "./html-to-markdown.ts";
import { parsePage } from "./parse-page.ts";

const KEEP_EVERYTHING = {
  contentSelector: "body",
  removeExactSelectors: false,
  removePartialSelectors: false,
  removeLowScoring: false,
  removeContentPatterns: false,
};

const { html, url, whole } = workerData as HtmlPage;
const document = parsePage(html);
// Defuddle's own guess at the author can be any phrase that follows "by".
const author = document.querySelector('meta[name="author"]')?.getAttribute("content");

// Defuddle strips links from headings, which is where a front page keeps its stories. Repeat them below.
for (const heading of document.querySelectorAll("h2, h3, h4, h5, h6")) {
  const href = heading.querySelector('a[href]:not([href^="#"])')?.getAttribute("href");
  if (!href) continue;
  const link = document.createElement("a");
  link.setAttribute("href", href);
  link.textContent = "link";
  heading.after(link);
}

const page = await Defuddle(document, url, {
  markdown: true,
  // Otherwise it calls other hosts itself, past the guard.
  useAsync: false,
  ...(whole && KEEP_EVERYTHING),
});
const byline = [author && `Author: ${author}`, page.published && `Published: ${page.published}`];
// An inline image is thousands of characters that tell the model nothing.
const content = page.content.replace(/\]\(data:[^\s)]*/g, "](") || "(no text: the page may need JavaScript)";
parentPort?.postMessage([page.title && `# ${page.title}`, ...byline, content].filter(Boolean).join("\n\n"));
