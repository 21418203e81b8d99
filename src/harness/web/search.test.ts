import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../../test/support/origin.ts";
import { braveSearch } from "./brave-search.ts";
import { geminiSearch } from "./gemini-search.ts";
import { searxngSearch } from "./searxng-search.ts";

const key = "planted-key";
const { signal } = new AbortController();
const searxng = (url) => searxngSearch({ url, fetch });
const brave = (url) => braveSearch({ url, key, fetch });
const gemini = (url) => geminiSearch({ url, key, fetch, model: "gemini-test" });

/** Gives the replies in turn, each as [status, body, headers], and then repeats the last. */
async function mockEngine(engine, ...replies) {
  const bodies = [];
  const handler = async (request, response) => {
    const [status, body, headers] = replies[bodies.push(await text(request)) - 1] ?? replies.at(-1);
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  };
  const origin = await startOrigin([], handler, { tls: false });
  onTestFinished(origin.close);
  const search = engine(`http://127.0.0.1:${origin.port}`);
  return { ...origin, bodies, search: (query = "q") => search(query, signal) };
}

describe("SearXNG", () => {
  test.each(["/find", "/find/", "/find/search"])("asks an instance at %s for JSON", async (path) => {
    const results = [
      { url: "https://a.test/", title: "A", content: "About a", publishedDate: "2026-03-02T10:00:00" },
      { url: "https://b.test/", title: "B", publishedDate: null },
      { url: null, title: "No link" },
    ];
    const reply = { results, unresponsive_engines: [["bing", "timeout"]] };
    const { search, requests } = await mockEngine((url) => searxng(url + path), [200, reply]);
    expect((await search("é & b")).hits).toEqual([
      { url: "https://a.test/", title: "A", snippet: "About a", date: "2026-03-02" },
      { url: "https://b.test/", title: "B" },
    ]);
    expect(requests).toMatchObject([{ method: "GET", url: "/find/search?q=%C3%A9+%26+b&format=json" }]);
  });

  test("sends a user and password in the URL as basic authentication", async () => {
    const engine = (url) => searxng(url.replace("//", "//me:p%40ss@"));
    const { search, requests } = await mockEngine(engine, [200, { results: [] }]);
    expect(await search()).toEqual({ hits: [] });
    expect(requests[0].headers.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
  });

  test("explains the 403 of an instance that has JSON turned off", async () => {
    const { search } = await mockEngine(searxng, [403, "<h1>Forbidden</h1>"]);
    await expect(search()).rejects.toThrow("add json to search.formats");
  });

  test("does not pass off failed engines as an empty result", async () => {
    const { search } = await mockEngine(searxng, [200, { results: [], unresponsive_engines: [["bing", "CAPTCHA"]] }]);
    await expect(search()).rejects.toThrow("bing: CAPTCHA");
  });
});

describe("Brave", () => {
  test("sends the key in its header, and reads the web results", async () => {
    const results = [
      { url: "https://a.test/", title: "Q&amp;A", description: "It&#x27;s", page_age: "2026-03-02T10:00" },
    ];
    const { search, requests } = await mockEngine(brave, [200, { type: "search", web: { results } }]);
    expect((await search("a b")).hits).toEqual([
      { url: "https://a.test/", title: "Q&A", snippet: "It's", date: "2026-03-02" },
    ]);
    expect(requests).toMatchObject([
      {
        url: "/res/v1/web/search?q=a+b&count=10&text_decorations=false",
        headers: { "x-subscription-token": key, accept: "application/json" },
      },
    ]);
  });

  test("tries once more after a rate limit, and takes a reply with no web section as no results", async () => {
    const { search } = await mockEngine(brave, [429, {}], [200, { type: "search" }]);
    expect(await search()).toEqual({ hits: [] });
  });

  test("gives up on a spent quota, with Brave's reason", async () => {
    const { search, requests } = await mockEngine(brave, [429, { error: { detail: "Quota exceeded." } }]);
    await expect(search()).rejects.toThrow("Brave Search answered HTTP 429. Quota exceeded.");
    expect(requests).toHaveLength(2);
  });

  test("refuses more than 50 words without asking", async () => {
    const { search, requests } = await mockEngine(brave, [200, { type: "search" }]);
    await expect(search(Array(51).fill("a").join(" "))).rejects.toThrow("up to 50 words");
    expect(requests).toEqual([]);
  });
});

describe("Gemini", () => {
  const content = { parts: [{ text: "Hm.", thought: true }, { text: "It " }, { text: "opened." }] };

  test("asks generateContent with the search tool, and reads the grounding", async () => {
    const groundingMetadata = {
      groundingChunks: [{ web: { uri: "https://redirect.test/1", title: "a.test" } }, {}],
      searchEntryPoint: { renderedContent: "<div></div>" },
    };
    const { search, requests, bodies } = await mockEngine(gemini, [
      200,
      { candidates: [{ content, groundingMetadata }] },
    ]);
    expect(await search("bridge")).toEqual({
      summary: "It opened.",
      hits: [{ url: "https://redirect.test/1", title: "a.test" }],
      suggestionsHtml: "<div></div>",
    });
    expect(requests).toMatchObject([
      { method: "POST", url: "/v1beta/models/gemini-test:generateContent", headers: { "x-goog-api-key": key } },
    ]);
    expect(JSON.parse(bodies[0])).toMatchObject({
      contents: [{ role: "user", parts: [{ text: "bridge" }] }],
      tools: [{ googleSearch: {} }],
    });
  });

  test("an answer with no sources is no result", async () => {
    const { search } = await mockEngine(gemini, [200, { candidates: [{ content, finishReason: "STOP" }] }]);
    expect(await search()).toEqual({ hits: [] });
  });

  test.each([{ promptFeedback: { blockReason: "SAFETY" } }, { candidates: [{ finishReason: "SAFETY" }] }])(
    "names the reason in %j",
    async (reply) => {
      await expect((await mockEngine(gemini, [200, reply])).search()).rejects.toThrow("(SAFETY)");
    },
  );
});

describe.each(Object.entries({ searxng, brave, gemini }))("%s", (_, engine) => {
  test.each(["<html>Sign in</html>", {}])("refuses the reply %j", async (reply) => {
    await expect((await mockEngine(engine, [200, reply])).search()).rejects.toThrow(/not in .* format/);
  });

  test("follows no redirect", async () => {
    const { search, requests } = await mockEngine(engine, [307, "", { location: "/elsewhere" }]);
    await expect(search()).rejects.toThrow("HTTP 307");
    expect(requests).toHaveLength(1);
  });

  test("names the cause when the engine is down", async () => {
    const { search, close } = await mockEngine(engine);
    await close();
    await expect(search()).rejects.toThrow(/could not be asked.*ECONNREFUSED/);
  });
});

describe.each(Object.entries({ braveSearch, geminiSearch }))("%s keeps its key out of errors", (_, create) => {
  const engine = (key) => (url) => create({ url, key, fetch, model: "gemini-test" });

  test("when the engine echoes it", async () => {
    const { search } = await mockEngine(engine(key), [400, { error: { message: `Bad key ${key}.` } }]);
    await expect(search()).rejects.toThrow(/HTTP 400\. Bad key \[key\]\.$/);
  });

  test("when it is not a valid header", async () => {
    const { search } = await mockEngine(engine("planted\nkey\n"), [200, {}]);
    expect((await search().catch((error) => error)).message).toMatch(/could not be asked(?!.*planted)/s);
  });
});
