import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { scriptedModel } from "../../src/models/scripted.ts";
import { startOrigin } from "../support/origin.ts";
import { inline, startServer } from "../support/server.ts";
import { button, link, sees, useBrowser } from "./support.ts";

const pages = useBrowser();
const MARK = "localStorage.setItem('ran',1)";
const NAME = `<img src=x onerror=${MARK}> %41#?.txt`;
let server;
let remote;
let run;

beforeAll(async () => {
  remote = await startOrigin([], (_, response) => response.end(), { tls: false });
  const url = `http://127.0.0.1:${remote.port}`;
  const markup = [
    `<script>${MARK}</script>`,
    `<img src="${url}/raw" onerror="${MARK}">`,
    `![tracker](${url}/image) ![local](/healthz) &amp; **bold**`,
    `[script](javascript:${MARK}) [data](data:text/html,hi) [relative](/v1beta/agents) [outside](${url}/link)`,
  ].join("\n\n");
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="50" height="50" onload="${MARK}"><script>${MARK}</script><image href="${url}/svg" width="9" height="9"/></svg>`;
  const files = {
    [NAME]: "named",
    "notes.md": markup,
    "page.html": markup,
    "image.svg": svg,
    "gpj.\u202eexe": "turned",
  };
  const sources = Object.entries(files).map(([name, content]) => inline(`/workspace/${name}`, content));

  server = await startServer();
  server.use(
    scriptedModel([
      { thought: markup, calls: [{ name: "code_execution", arguments: { code: "cat /workspace/page.html" } }] },
      markup,
    ]),
  );
  run = await server.run(markup, { environment: { sources } });
});
afterAll(() => Promise.all([server.close(), remote.close()]));

async function expectNothingRan(page) {
  expect(await page.locator("main :is(script, iframe, object, [onerror], [onload])").count()).toBe(0);
  expect(await page.evaluate("localStorage.ran")).toBeUndefined();
  expect(remote.requests).toEqual([]);
}

async function expectInertMarkdown(markdown) {
  await sees(markdown, /<script>localStorage.*Image not loaded: tracker.*& bold/s);
  expect(await markdown.locator("img").count()).toBe(0);
  expect(await markdown.locator("a").allInnerTexts()).toEqual(["outside"]);
}

// The page's policy is the second line of defence, so the first is also tried without it.
describe.each([false, true])("with bypassCSP %s", (bypassCSP) => {
  test("markup in a task, a thought, an output and an answer stays text", async () => {
    const page = await pages.signedIn(server, { bypassCSP });
    await page.getByRole("link", { name: /^<script>/ }).click();
    await expectInertMarkdown(page.locator(".step.text"));
    await expectInertMarkdown(page.locator(".step.thought"));
    await sees(page.locator(".step.call"), "<img src=");
    await expectNothingRan(page);
  });

  test("a file's name, Markdown, HTML and SVG stay inert", async () => {
    const page = await pages.signedIn(server, { bypassCSP });
    await page.goto(`/environments/${run.environment_id}`);
    await sees(page, "gpj.\\u{202e}exe");
    const checks = {
      [NAME]: () => sees(page.locator(".preview"), "named"),
      "notes.md": () => expectInertMarkdown(page.locator(".preview")),
      "page.html": () => sees(page.locator(".preview"), "<script>"),
      async "image.svg"() {
        await expect.poll(() => page.getByAltText("image.svg").evaluate((image) => image.naturalWidth)).toBe(50);
        await button(page, "Show source").click();
        await sees(page, "<svg xmlns");
      },
    };
    for (const [name, check] of Object.entries(checks)) {
      await link(page, name).click();
      await check();
      await expectNothingRan(page);
      await link(page, "workspace").click();
    }
  });
});

test.each(["page.html", "image.svg"])("going to the URL of %s downloads it, and shows no page", async (name) => {
  const page = await pages.signedIn(server);
  await page.goto(`/environments/${run.environment_id}?path=/workspace/${name}`);
  const url = await link(page, "Download").getAttribute("href");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.evaluate((url) => location.assign(url), url),
  ]);
  expect(download.suggestedFilename()).toBe(name);
  await expectNothingRan(page);
});

test("characters that hide or reorder text are spelled out wherever a command is read", async () => {
  const [code, spelled] = ["ls\u200b \u202egpj\u{e0041}", "ls\\u{200b} \\u{202e}gpj\\u{e0041}"];
  const calls = [
    { name: "code_execution", arguments: { code } },
    { name: "approve", arguments: { code } },
  ];
  server.use(scriptedModel([{ text: `Run \`${code}\` 👩‍💻`, calls }]));
  const tools = [{ type: "code_execution" }, { type: "function", name: "approve" }];
  const page = await pages.signedIn(server);
  await page.goto(`/runs/${(await server.run("Go.", { tools })).id}`);
  await sees(page, "The agent is waiting for an answer");
  for (const place of [".step.call pre", ".step.text code", "form .clamp"]) {
    expect(await page.locator(place).first().textContent()).toContain(spelled);
  }
  await sees(page, "👩‍💻");
});

test.each([
  ["characters", 100_000, (n) => "# Title\n".padEnd(n, "word ")],
  ["inline marks", 5000, (n) => `# Title\n${"a_".repeat(n)}a`],
])("an answer is rendered up to the limit of %s, and shown as text past it", async (_, most, answerOf) => {
  server.use(scriptedModel([answerOf(most), answerOf(most + 1)]));
  const page = await pages.signedIn(server);
  for (const shown of [".markdown h2", ".verbatim"]) {
    await page.goto(`/runs/${(await server.run("Write.")).id}`);
    await sees(page.locator(shown), "Title");
  }
});

test("an answer that is nested thousands of levels deep is shown as text, and the page lives", async () => {
  server.use(scriptedModel([`${">".repeat(4000)} deep`, `${"- ".repeat(20_000)} deep`]));
  const page = await pages.signedIn(server);
  for (const task of ["Quote.", "List."]) {
    await page.goto(`/runs/${(await server.run(task)).id}`);
    await sees(page.locator(".verbatim"), "deep");
  }
});
