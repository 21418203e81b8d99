import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { callResult } from "../../../test/support/call-result.ts";
import { startOrigin } from "../../../test/support/origin.ts";
import { textOf } from "../../protocol/conversation.ts";
import { BerthError } from "../../protocol/errors.ts";
import { withServices } from "./define-tool.ts";
import { urlContext } from "./url-context.ts";

const page =
  (type, body, { status = 200, ...headers } = {}) =>
  (response) =>
    response.writeHead(status, { ...(type && { "content-type": type }), ...headers }).end(body);

/** Serves `pages` by path. The tool's fetch refuses every other origin, as the guarded one does. */
async function site(pages) {
  const origin = await startOrigin([], ({ url }, response) => pages[url](response), { tls: false });
  onTestFinished(origin.close);
  const base = `http://127.0.0.1:${origin.port}`;
  const guarded = async (url, init) => {
    if (new URL(url).origin !== base) throw new BerthError("permission_denied", `${url} is not allowed.`);
    return fetch(url, init);
  };
  const tool = withServices(urlContext, { fetch: guarded });
  const read = async (paths, more = {}, signal = new AbortController().signal) => {
    const urls = paths.map((path) => (path.startsWith("/") ? base + path : path));
    const output = await callResult(tool, { urls, ...more }, { signal });
    return { ...output, text: textOf(output.content), statuses: output.step_result?.map(({ status }) => status) };
  };
  return { ...origin, base, read };
}

test("reads HTML in its charset, with links from where a redirect led", async () => {
  const { base, read } = await site({
    "/old": page("", "", { status: 302, location: "/news/today" }),
    "/news/today": page("text/html; charset=windows-1252", Buffer.from('<p>\x805 <a href="caf">café</a>', "latin1")),
  });
  expect(await read(["/old"])).toMatchObject({
    is_error: false,
    text: `[${base}/old, redirected to ${base}/news/today]\n€5 [café](${base}/news/caf)`,
    step_result: [{ url: `${base}/old`, status: "success" }],
  });
});

test.each(["application/json", "text/plain", "application/rss+xml", "application/octet-stream", ""])(
  "returns text of type '%s' as it is",
  async (type) => {
    const body = '{"a":  "<b>é</b>"}\n';
    const { base, read } = await site({ "/": page(type, body) });
    expect((await read(["/#part"])).text).toBe(`[${base}/#part]\n${body}`);
  },
);

test.each([
  ["application/pdf", "%PDF-1.7"],
  ["text/plain", "PK\x03\x04\0\0"],
])("says how to get a binary file sent as %s", async (type, body) => {
  const { read } = await site({ "/": page(type, body) });
  expect(await read(["/"])).toMatchObject({ is_error: true, text: expect.stringMatching(/binary.*code_execution/) });
});

test("each URL has its own status, and failures do not spoil the rest", async () => {
  const { read } = await site({
    "/good": page("text/plain", "fine"),
    "/gone": page("text/plain", "", { status: 404 }),
    "/paid": page("text/plain", "", { status: 402 }),
    "/broken": (response) => response.destroy(),
  });
  const result = await read(["/gone", "/good", "/paid", "blocked.test/a", "file:///workspace/a", "no url", "/broken"]);
  expect(result.statuses).toEqual(["error", "success", "paywall", "unsafe", "error", "error", "error"]);
  expect(result.is_error).toBe(false);
  for (const part of [
    "HTTP 404",
    "\nfine",
    "https://blocked.test/a is not allowed",
    "read_file",
    "other side closed",
  ]) {
    expect(result.text).toContain(part);
  }
});

test("following the offsets gives a long page whole, with no character split", async () => {
  const body = `x${"😀".repeat(50_000)}`;
  const { read } = await site({ "/": page("text/plain", body) });
  const parts = [];
  for (let offset = "0"; offset; ) {
    const [, part, note = ""] = (await read(["/"], { offset: Number(offset) })).text.split("\n");
    parts.push(part);
    offset = /offset=(\d+)/.exec(note)?.[1];
  }
  expect(parts.map((part) => part.isWellFormed())).toEqual([true, true, true]);
  expect(parts.join("")).toBe(body);
  expect((await read(["/"], { offset: 200_000 })).text).toContain("Use a smaller offset");
});

test("pages share the output, and what a short one leaves goes to the long ones", async () => {
  const long = page("text/plain", "x".repeat(100_000));
  const { read, requests } = await site({ "/a": long, "/b": long, "/c": page("text/plain", "x".repeat(1000)) });
  const { text } = await read(["/a", "/b", "/c", "/a"]);
  expect(text.match(/x{10,}/g).map(({ length }) => length)).toEqual([19_500, 19_500, 1000]);
  expect(requests).toHaveLength(3);
});

test("stops reading at 5 MiB, whether the body is endless or compressed", async () => {
  const { read } = await site({
    "/endless": (response) => {
      const write = () => response.write("x".repeat(2 ** 20));
      response.on("drain", write);
      write();
    },
    "/packed": page("text/plain", gzipSync("x".repeat(50 * 2 ** 20)), { "content-encoding": "gzip" }),
  });
  const { text } = await read(["/endless", "/packed"], { offset: 5 * 2 ** 20 - 3 });
  expect(text.match(/\nxxx\n\[Only the first 5 MiB/g)).toHaveLength(2);
});

test("gives up on a body that stalls", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const { read } = await site({ "/": (response) => response.write("x", () => vi.advanceTimersByTime(30_000)) });
  expect(await read(["/"])).toMatchObject({ statuses: ["error"], text: expect.stringContaining("within 30 seconds") });
});

test("a cancel ends a request that hangs", async () => {
  const stop = new AbortController();
  const { read } = await site({ "/": () => stop.abort() });
  expect((await read(["/"], {}, stop.signal)).text).toContain("interrupted during this call");
});

test("refuses no URLs, too many and one that is too long, before any request", async () => {
  const { read, requests } = await site({});
  for (const paths of [[], Array.from({ length: 11 }, (_, n) => `/${n}`), [`/${"x".repeat(8000)}`]]) {
    expect((await read(paths)).is_error).toBe(true);
  }
  expect(requests).toEqual([]);
});
