import { afterAll, beforeAll, expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { addRuns, startLongRun } from "./large.ts";
import { button, link, sees, useBrowser } from "./support.ts";

const MAX_NODES = 1500;
const SLOW = { timeout: 300_000 };
const pages = useBrowser();
let server;

beforeAll(async () => {
  server = await startServer({ compactAt: 100_000_000 });
});
afterAll(() => server.close());

const nodesIn = (page) => page.locator("*").count();
const isInWindow = (page, selector, text) =>
  page.evaluate(
    ([selector, text]) =>
      [...document.querySelectorAll(selector)].some((element) => {
        const { top, bottom } = element.getBoundingClientRect();
        return element.textContent.includes(text) && top >= 0 && bottom <= innerHeight;
      }),
    [selector, text],
  );

test("a run of 2,000 steps is followed live and read to both ends, with few nodes in the page", {
  timeout: 900_000,
}, async () => {
  const page = await pages.signedIn(server);
  const showsStep = (text, options?) => expect.poll(() => isInWindow(page, ".step", text), options).toBe(true);
  let answer;
  const { id } = await startLongRun(server, new Promise((resolve) => (answer = resolve)));
  await page.goto(`/runs/${id}`);
  await showsStep("/workspace/998.txt", SLOW);
  expect(await nodesIn(page)).toBeLessThan(MAX_NODES);

  // A reader who has gone up is left there.
  await page.keyboard.press("Home");
  await showsStep("The very start.");
  answer();
  await sees(page, "2,000 steps");
  await showsStep("The very start.");

  await page.reload();
  await sees(page, "2,000 steps");
  await button(page, "Go to the end").click();
  await showsStep("The very end.");
  expect(await nodesIn(page)).toBeLessThan(MAX_NODES);
  await page.getByLabel("Find in steps").fill("line of 567");
  await showsStep("/workspace/567.txt");
});

test("a list of 10,000 runs is scrolled to both ends, with few nodes in the page", { timeout: 900_000 }, async () => {
  await addRuns(server, 10_000);
  const page = await pages.signedIn(server);
  const showsRow = (text) => isInWindow(page, "td", text);
  const scrollDown = () => page.evaluate("scrollTo(0, document.documentElement.scrollHeight)");
  await expect.poll(() => scrollDown().then(() => showsRow("Copy 10000")), SLOW).toBe(true);
  expect(await nodesIn(page)).toBeLessThan(MAX_NODES);
  expect(Number(await page.getByRole("table").getAttribute("aria-rowcount"))).toBeGreaterThan(10_000);

  await link(page, "Copy 9995").click();
  await sees(page, "copy-9995");
  await page.goBack();
  await expect.poll(() => showsRow("Copy 9995")).toBe(true);
  await page.keyboard.press("Home");
  await expect.poll(() => showsRow("The original")).toBe(true);
});
