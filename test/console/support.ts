import { source as axeSource } from "axe-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser, newPage, signedInPage } from "./browser.ts";

/** One browser for the file. A test fails if one of its pages threw, or broke the page's policy. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());
  function watched(page) {
    onTestFinished(async () => {
      await page.context().close();
      expect(page.problems).toEqual([]);
    });
    return page;
  }
  return {
    blank: async (options?) => watched(await newPage(browser, options)),
    signedIn: async (server, options?) => watched(await signedInPage(browser, server, options)),
  };
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const link = (page, name) => page.getByRole("link", { name, exact: true });

/** Waits until the page, or a part of it, shows the text. */
export async function sees(scope, text) {
  await expect.poll(() => (scope.goto ? scope.locator("body") : scope).innerText()).toMatch(text);
}

export async function axeViolations(page) {
  await page.evaluate(axeSource);
  const { violations, passes } = await page.evaluate("axe.run()");
  expect(passes.map(({ id }) => id)).toContain("color-contrast");
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
  );
}

/** The id at the end of the page's URL. */
export const idIn = (page) => new URL(page.url()).pathname.split("/").at(-1);
