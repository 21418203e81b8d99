import { parseHTML } from "linkedom";
import { expect, test } from "vitest";
import { callResult } from "../../../test/support/call-result.ts";
import { textOf } from "../../protocol/conversation.ts";
import { withServices } from "./define-tool.ts";
import { googleSearch } from "./google-search.ts";

async function run(search, queries, signal = new AbortController().signal) {
  const output = await callResult(withServices(googleSearch, { search }), { queries }, { signal });
  return { ...output, text: textOf(output.content) };
}

const hit = { title: "Bridge", url: "https://news.test/bridge", snippet: "It is\n open.", date: "2026-03-02" };

test("lists each query's results, and one failure does not spoil the others", async () => {
  const search = async (query) => {
    if (query === "bad") throw new Error("The engine is down.");
    return { hits: query === "bridge" ? [hit] : [] };
  };
  expect(await run(search, ["bad", "bridge", " bridge ", "rare"])).toMatchObject({
    is_error: false,
    text:
      "[Search: bad]\nThe search failed. The engine is down.\n\n" +
      "[Search: bridge]\n1. Bridge (2026-03-02)\n   https://news.test/bridge\n   It is open.\n\n" +
      "[Search: rare]\nNo results. Try other words.",
  });
  expect(await run(search, ["bad"])).toMatchObject({ is_error: true, step_result: [] });
});

test("a result's text stays text in the suggestions, and only web links are listed", async () => {
  const odd = { title: "<b>Fish</b> & chips", url: 'https://news.test/?q="a"&b=<c>' };
  const { step_result } = await run(async () => ({ hits: [odd, { title: "App", url: "javascript:void(0)" }] }), ["q"]);
  const { document } = parseHTML(step_result[0].search_suggestions);
  const links = document.querySelectorAll("a").map((a) => ({ title: a.textContent, url: a.getAttribute("href") }));
  expect(links).toEqual([odd]);
});

test("a grounded answer comes before its sources, and Google's suggestions go only to the client", async () => {
  const answer = {
    summary: "It opened.",
    hits: [{ title: "news.test", url: hit.url }],
    suggestionsHtml: "<div></div>",
  };
  expect(await run(async () => answer, ["q"])).toMatchObject({
    text: "[Search: q]\nIt opened.\nSources:\n1. news.test\n   https://news.test/bridge",
    step_result: [{ search_suggestions: "<div></div>" }],
  });
});

test("cuts long and many results", async () => {
  const long = { ...hit, title: `x${"😀".repeat(9000)}`, snippet: "y".repeat(9000) };
  const { text } = await run(async () => ({ hits: Array(50).fill(long) }), ["q"]);
  expect(text.match(/^\d+\. /gm)).toHaveLength(8);
  expect(text.length).toBeLessThan(6500);
  expect(text.isWellFormed()).toBe(true);
});

test.each([[[]], [[" "]], [["x".repeat(401)]], [[..."abcdef"]]])("refuses bad queries (%#)", async (queries) => {
  expect((await run(async () => ({ hits: [] }), queries)).text).toContain("The arguments are not valid");
});

test("a cancel skips the queries that are left", async () => {
  const stop = new AbortController();
  const asked = [];
  const search = async (query, signal) => {
    asked.push(query);
    stop.abort();
    signal.throwIfAborted();
  };
  expect((await run(search, ["a", "b"], stop.signal)).text).toContain("interrupted during this call");
  expect(asked).toEqual(["a"]);
});
