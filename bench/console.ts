import type { Page } from "playwright-core";
import { launchBrowser, signedInPage } from "../test/console/browser.ts";
import { addRuns, startLongRun } from "../test/console/large.ts";
import { type Figure, summary, timeEach } from "./measure.ts";
import { requireCompleted, type Server } from "./runs.ts";

const FRAMES = 600;
const PIXELS_PER_FRAME = 100;
const STUTTER_MS = 50;
const OPENINGS = 10;

/** Does the console keep its frame rate in a long run and a long list? */
export async function consoleFigures(server: Server): Promise<Figure[]> {
  const { id } = await startLongRun(server);
  requireCompleted(await server.ended(id));
  await addRuns(server, 10_000);
  const browser = await launchBrowser();
  try {
    const page: Page = await signedInPage(browser, server);
    const timeOpening = (path: string, text: string): Promise<number[]> =>
      timeEach(OPENINGS, async () => {
        await page.goto(path);
        await page.waitForFunction((wanted) => document.body.textContent?.includes(wanted), text);
      });
    const openRun = await timeOpening(`/runs/${id}`, "2,000 steps");
    await page.keyboard.press("Home");
    const scrollRun = await timeScrolling(page, PIXELS_PER_FRAME);

    const openList = await timeOpening("/runs", "The original");
    await page.waitForFunction(loadsLastRow, undefined, { timeout: 300_000 });
    const scrollList = await timeScrolling(page, -PIXELS_PER_FRAME);
    return [
      { measure: "console: open a run of 2,000 steps", result: summary(openRun) },
      frameFigure("  a frame while scrolling it", scrollRun),
      { measure: "console: open a list of 10,000 runs", result: summary(openList) },
      frameFigure("  a frame while scrolling, all loaded", scrollList),
    ];
  } finally {
    await browser.close();
  }
}

/** Runs in the page. */
function loadsLastRow(): boolean {
  scrollTo(0, document.documentElement.scrollHeight);
  return document.body.textContent?.includes("Copy 10000") ?? false;
}

async function timeScrolling(page: Page, step: number): Promise<number[]> {
  const { times, moved } = await page.evaluate(
    async ({ step, frames }) => {
      const nextFrame = (): Promise<number> => new Promise(requestAnimationFrame);
      const times: number[] = [];
      let last = await nextFrame();
      const from = scrollY;
      while (times.length < frames) {
        scrollBy(0, step);
        const now = await nextFrame();
        times.push(now - last);
        last = now;
      }
      return { times, moved: scrollY - from };
    },
    { step, frames: FRAMES },
  );
  // A page that stands still is smooth for nothing.
  if (moved / (step * FRAMES) < 0.5) throw new Error(`The page moved only ${moved} of ${step * FRAMES} pixels.`);
  return times;
}

function frameFigure(measure: string, times: number[]): Figure {
  const stutters = times.filter((time) => time > STUTTER_MS).length;
  return { measure, result: `${summary(times)}; ${stutters} over ${STUTTER_MS} ms`, aim: "16.7 ms" };
}
