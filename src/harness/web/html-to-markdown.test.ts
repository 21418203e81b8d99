import { expect, test } from "vitest";
import { htmlToMarkdown } from "./html-to-markdown.ts";

const PROSE = "The council voted to rebuild the harbour bridge, after years of debate about its cost. ".repeat(5);
const convert = (html, { whole = false, signal = new AbortController().signal, limits } = {}) =>
  htmlToMarkdown({ html, url: "https://news.test/a/b", whole }, signal, limits);

const ARTICLE = `<!doctype html><html><head><title>Bridge</title><meta name="author" content="City desk">
  <meta property="article:published_time" content="2026-03-02"><style>p { color: red }</style></head>
  <body><nav><a href="/about">About us</a></nav>
  <article><p>${PROSE}<a href="../plan?a=1&amp;b=2">The plan</a></p><script>tracker()</script>
  <img alt="Map" width="600" height="400" src="data:image/png;base64,${"A".repeat(4000)}"></article></body></html>`;

test("keeps an article's title, author, date and text, with absolute links, and drops the rest", async () => {
  const markdown = await convert(ARTICLE);
  expect(markdown).toContain(
    `# Bridge\n\nAuthor: City desk\n\nPublished: 2026-03-02\n\n${PROSE}[The plan](https://news.test/plan?a=1&b=2)`,
  );
  expect(markdown).not.toMatch(/About us|tracker|color|AAAA/);
});

test("the whole page has its menu too, but still no scripts", async () => {
  const markdown = await convert(ARTICLE, { whole: true });
  expect(markdown).toContain("[About us](https://news.test/about)");
  expect(markdown).not.toMatch(/tracker|color/);
});

test("a front page keeps the links in its headlines", async () => {
  const stories = [1, 2, 3].map(
    (n) => `<article><h2><a href="/story/${n}">Story ${n}</a></h2><p>${PROSE}</p></article>`,
  );
  const markdown = await convert(`<body><main>${stories.join("")}</main></body>`);
  expect(markdown.match(/https:\/\/news\.test\/story\/\d/g)).toHaveLength(3);
});

test.each([
  ["no html, head or body tag", "<!doctype html><title>T</title><p>one<p>two", "# T\n\none\n\ntwo"],
  ["text after the body", "<html><body><p>one</p></body><p>two</p></html>", "one\n\ntwo"],
  ["upper-case markup", '<HTML><BODY><P>See <A HREF="c">this</A></BODY></HTML>', "See [this](https://news.test/a/c)"],
  ["a base", '<base href="https://cdn.test/d/"><p>See <a href="c">this</a></p>', "See [this](https://cdn.test/d/c)"],
  ["no tags", "just text", "just text"],
  ["only a script", "<title>App</title><script>go()</script>", "# App\n\n(no text: the page may need JavaScript)"],
])("reads a page with %s", async (_, html, markdown) => {
  expect(await convert(html)).toBe(markdown);
});

const HEAVY = "<div><b>x</b>".repeat(300_000);

test("a page that passes the time or memory limit fails with a way out, and frees its place", async () => {
  const slow = convert(HEAVY, { limits: { seconds: 1, heapMegabytes: 2000 } });
  const large = convert(HEAVY, { limits: { seconds: 100, heapMegabytes: 32 } });
  const queued = convert("<p>next</p>");
  await Promise.all([
    expect(slow).rejects.toThrow(/over 1 seconds. Download it/),
    expect(large).rejects.toThrow(/over 32 MB of memory. Download it/),
  ]);
  expect(await queued).toBe("next");
});

test("a cancel ends running and waiting conversions", async () => {
  const stop = new AbortController();
  const all = Promise.allSettled([1, 2, 3].map(() => convert(HEAVY, { signal: stop.signal })));
  stop.abort("stopped");
  expect((await all).map(({ reason }) => reason)).toEqual(["stopped", "stopped", "stopped"]);
  expect(await convert("<p>next</p>")).toBe("next");
});
