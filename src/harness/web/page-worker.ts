import { parentPort, workerData } from "node:worker_threads";
import { Defuddle } from "defuddle/node";
import { parseHTML } from "linkedom";
import type { HtmlPage } from "./html-to-markdown.ts";

const KEEP_EVERYTHING = {
  contentSelector: "body",
  removeExactSelectors: false,
  removePartialSelectors: false,
  removeLowScoring: false,
  removeContentPatterns: false,
};

const { html, url, whole } = workerData as HtmlPage;
const { document } = parseHTML(html);
const page = await Defuddle(document, url, {
  markdown: true,
  // Otherwise it calls other hosts itself, past the guard.
  useAsync: false,
  ...(whole && KEEP_EVERYTHING),
});
parentPort?.postMessage([page.title && `# ${page.title}`, page.content].filter(Boolean).join("\n\n"));
