import { BerthError, messageOf } from "../../protocol/errors.ts";
import { type Fetch, readBody } from "../../protocol/fetch.ts";
import { withDeadline } from "./deadline.ts";
import { decodeText } from "./decode-text.ts";
import { htmlToMarkdown } from "./html-to-markdown.ts";

export const MAX_MEBIBYTES = 5;
export const TIMEOUT_SECONDS = 30;
const HEADERS = {
  accept: "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5",
  "user-agent": "Mozilla/5.0 (compatible; Berth)",
};
const HTML_TYPE = /^(text\/html|application\/xhtml\+xml)$/;
const BINARY_TYPE = /^(image|audio|video|font)\/(?!svg)|^application\/(pdf|zip|gzip|wasm)$/;
const HTML_START = /^\s*<(!doctype html|html|head|body)\b/i;

export interface Page {
  status: "success" | "error" | "paywall" | "unsafe";
  /** This is the page, or why there is none. */
  text: string;
  redirectedTo?: string;
}

/** Throws only when `signal` is aborted. */
export async function readPage(fetch: Fetch, address: string, whole: boolean, signal: AbortSignal): Promise<Page> {
  try {
    return await read(fetch, parseAddress(address), whole, signal);
  } catch (error) {
    signal.throwIfAborted();
    const blocked = error instanceof BerthError && error.code === "permission_denied";
    return { status: blocked ? "unsafe" : "error", text: messageOf(error) };
  }
}

function parseAddress(address: string): URL {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Error("This is not an http or https URL. For a file in the sandbox, use read_file.");
  }
  url.hash = "";
  return url;
}

async function read(fetch: Fetch, url: URL, whole: boolean, signal: AbortSignal): Promise<Page> {
  const { response, type, body } = await withDeadline(TIMEOUT_SECONDS, signal, async (signal) => {
    const response = await fetch(url, { headers: HEADERS, signal });
    const type = response.headers.get("content-type")?.split(";")[0]?.trim().toLowerCase() ?? "";
    if (response.ok && !BINARY_TYPE.test(type)) {
      return { response, type, body: await readBody(response, MAX_MEBIBYTES * 2 ** 20) };
    }
    await response.body?.cancel();
    return { response, type };
  });
  if (response.status === 402) return { status: "paywall", text: "The site asks for payment (HTTP 402)." };
  if (!response.ok) throw new Error(`The site answered HTTP ${response.status}.`);

  const source = body && decodeText(body.bytes, response.headers.get("content-type") ?? "");
  if (source === undefined || source.includes("\0")) {
    throw new Error(
      `This is a binary file (${type.slice(0, 100) || "of no stated type"}). ` +
        "Download it with code_execution, for example with curl -LO, and open it there.",
    );
  }
  const finalUrl = response.url || url.href;
  const isHtml = HTML_TYPE.test(type) || (type === "" && HTML_START.test(source));
  const content = isHtml ? await htmlToMarkdown({ html: source, url: finalUrl, whole }, signal) : source;
  const end = body?.cut
    ? `\n[Only the first ${MAX_MEBIBYTES} MiB were read. Download it all with code_execution.]`
    : "";
  return {
    status: "success",
    text: (content || "(empty)") + end,
    redirectedTo: finalUrl === url.href ? undefined : finalUrl,
  };
}
