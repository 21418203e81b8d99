import { afterAll, beforeAll, expect, test } from "vitest";
import { openView, startScene } from "./scene.ts";
import { axeViolations, button, idIn, link, sees, useBrowser } from "./support.ts";

const pages = useBrowser();
let scene;
let server;

beforeAll(async () => {
  scene = await startScene();
  server = scene.server;
});
afterAll(() => scene.close());

async function open(view) {
  const page = await pages.signedIn(server);
  await openView(page, scene.views[view]);
  return page;
}

test.each(["light", "dark"])(
  "axe finds nothing in any view, in the %s theme",
  { timeout: 600_000 },
  async (colorScheme) => {
    const page = await pages.signedIn(server, { colorScheme });
    const found = [];
    for (const [name, view] of Object.entries(scene.views)) {
      await openView(page, view);
      found.push(...(await axeViolations(page)).map((violation) => `${name}: ${violation}`));
    }
    await openView(page, scene.views.credentials);
    await button(page, "Add credential").click();
    expect([...found, ...(await axeViolations(page))]).toEqual([]);
  },
);

test("no view, and no table in one, is wider than a phone", { timeout: 600_000 }, async () => {
  const page = await pages.signedIn(server, { viewport: { width: 360, height: 700 } });
  const tooWide = () =>
    [document.documentElement, ...document.querySelectorAll(".table")].some((box) => box.scrollWidth > box.clientWidth);
  for (const [name, view] of Object.entries(scene.views)) {
    await openView(page, view);
    expect([name, await page.evaluate(tooWide)]).toEqual([name, false]);
  }
});

test("a chosen theme wins over the system's, and is remembered", async () => {
  const page = await pages.signedIn(server, { colorScheme: "dark" });
  const background = () => page.evaluate("getComputedStyle(document.documentElement).backgroundColor");
  const dark = await background();
  await page.getByRole("button", { name: /Switch to light/ }).click();
  await page.reload();
  await page.getByRole("button", { name: /Switch to dark/ }).waitFor();
  expect(await background()).not.toBe(dark);
});

test("a credential is added, rotated and deleted with the keyboard alone, and is never shown", async () => {
  const page = await pages.signedIn(server);
  const focused = () => page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText.trim()");
  async function press(name) {
    for (let tabs = 0; (await focused()) !== name; tabs++) {
      expect(tabs, `Tab never reached ${name}`).toBeLessThan(40);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  }
  const stored = () => server.runtime.credentials.secret("default", "typed");

  await press("Credentials");
  await press("Add credential");
  await page.keyboard.press("Escape");
  expect(await focused()).toBe("Add credential");
  await press("Add credential");
  await page.keyboard.type("typed");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await page.keyboard.type("first-secret-value\n");
  await sees(page, /typed\s+Bearer token/);
  expect(await stored()).toMatchObject({ name: "Authorization", prefix: "Bearer", token: "first-secret-value" });

  await press("Rotate typed");
  await page.keyboard.type("second-secret-value\n");
  await sees(page, "Rotated typed");
  expect((await stored()).token).toBe("second-secret-value");
  expect(await page.content()).not.toContain("secret-value");

  await press("Delete typed");
  await press("Delete credential");
  await sees(page, "Deleted typed");
  expect((await server.call("/credentials/typed")).http).toBe(404);
});

test("a credential that is refused stays in its form, with the cause", async () => {
  const page = await open("credentials");
  await button(page, "Add credential").click();
  await page.getByLabel("Name").fill("not valid");
  await page.getByLabel("Type").selectOption("Environment variable");
  await page.getByLabel("Value").fill("a-long-enough-secret-value");
  await page.getByLabel("Trusted hosts").fill("a.test, b.test");
  await button(page, "Save").click();
  await sees(page.getByRole("dialog"), "up to 63 letters");
  await page.getByLabel("Name").fill("variable");
  await button(page, "Save").click();
  await sees(page, "Saved variable");
  expect(await server.runtime.credentials.secret("default", "variable")).toMatchObject({
    locations: ["header"],
    trustedDomains: ["a.test", "b.test"],
  });
});

test("the simulator gives the rules that match and their verdict", async () => {
  const page = await open("hooks");
  await button(page, "Delete a folder").click();
  await button(page, "Simulate").click();
  await sees(page, /Denied.*Delete files one by one.*hooks\.json:\d/s);
  await page.getByLabel("Tool").fill("read_file");
  await page.getByLabel("Arguments").fill("{path");
  await button(page, "Simulate").click();
  await sees(page, "must be a JSON object");
  await page.getByLabel("Arguments").fill('{"path": "/a"}');
  await button(page, "Simulate").click();
  await sees(page, /Allowed.*No rule matches/s);
});

test("an environment is forked and deleted; one that is held says by what", async () => {
  const page = await open("files");
  await button(page, "Fork").click();
  await expect.poll(() => idIn(page)).not.toBe(scene.fix.environment_id);
  const fork = idIn(page);
  await link(page, "reports").click();
  await link(page, "sales.svg").click();
  await expect.poll(() => page.getByAltText("sales.svg").evaluate((image) => image.naturalWidth)).toBe(240);
  await button(page, "Delete").click();
  await button(page, "Delete environment").click();
  await expect.poll(() => idIn(page)).toBe("environments");
  expect((await server.call(`/environments/${fork}`)).http).toBe(404);

  await page
    .getByRole("row", { name: /Held by/ })
    .getByRole("link")
    .click();
  await button(page, "Delete").click();
  await button(page, "Delete environment").click();
  await sees(page.getByRole("dialog"), "is held by trigger");
});

test("a large file is previewed in part, and a binary one not at all", async () => {
  const { environment_id } = await server.run(
    "$ seq 1000000 > /workspace/large; head -c 99 /dev/zero > /workspace/binary",
  );
  const page = await pages.signedIn(server);
  await page.goto(`/environments/${environment_id}?path=/workspace/large`);
  await sees(page, "These are the first 300 kB");
  expect(await page.locator("pre").textContent()).toHaveLength(300_000);
  await page.goto(`/environments/${environment_id}?path=/workspace/binary`);
  await sees(page, "No preview");
});

test("an image that a run has redrawn is previewed as it is now", async () => {
  const draw = (width) =>
    `$ echo '<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="9"/>' > /workspace/a.svg`;
  const { environment_id } = await server.run(draw(10));
  const page = await pages.signedIn(server);
  const width = () => page.getByAltText("a.svg").evaluate((image) => image.naturalWidth);
  await page.goto(`/environments/${environment_id}?path=/workspace/a.svg`);
  await expect.poll(width).toBe(10);
  await link(page, "workspace").click();
  await server.run(draw(200), { environment: environment_id });
  await link(page, "a.svg").click();
  await expect.poll(width).toBe(200);
});

test("a trigger is put in words, run now, paused and resumed", async () => {
  const page = await open("trigger");
  await sees(page, /At 09:30, Monday through Friday \(Europe\/Oslo\).*\$ python3 \/workspace\/check\.py/s);
  const times = await page.getByRole("list", { name: "Next times" }).getByRole("listitem").allInnerTexts();
  expect(times).toEqual(Array(5).fill(expect.stringMatching(/^(Mon|Tue|Wed|Thu|Fri).*09:30$/)));
  await button(page, "Run now").click();
  await sees(page.getByRole("table", { name: "History" }), /Completed.*Completed/s);
  await button(page, "Pause").click();
  await sees(page, "None until it is resumed");
  expect((await server.call(`/triggers/${scene.trigger.id}`)).status).toBe("paused");
  await button(page, "Resume").click();
  await sees(page, "In the time zone");
});

test("versions are compared, read and rolled back", async () => {
  const page = await open("versions");
  await sees(page, /Added host ci\.test.*\+ 3\. Say what you changed/s);
  await link(page, "Version 1").click();
  await sees(page, /This is version 1.*Reproduce a failure/s);
  expect(await page.locator("main").innerText()).not.toContain("ci.test");
  await link(page, "Versions").click();
  await button(page, "Roll back to version 1").click();
  await button(page, "Roll back").click();
  await sees(page, /Version 3\s+Current.*Removed host ci\.test/s);
});

test("when the server cannot be reached, a view says so and can try again", async () => {
  const page = await pages.signedIn(server);
  await page.route("**/v1beta/triggers*", (route) => route.abort());
  await link(page, "Triggers").click();
  await sees(page, /Check that berth serve is running.*Try again/s);
  await page.unrouteAll();
  await sees(page, "Morning check");
});
