import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../support/origin.ts";
import { API_KEY, startServer } from "../support/server.ts";
import { signInLink } from "./browser.ts";
import { axeViolations, button, link, sees, useBrowser } from "./support.ts";

const pages = useBrowser();
let server;

beforeAll(async () => {
  server = await startServer({ consoleHosts: "berth.test" });
  await server.run("A task of the default project");
});
afterAll(() => server.close());

async function enterKey(page, key) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
}

test("a link signs in, leaves the address bar, and explains itself the second time", async () => {
  const url = await signInLink(server);
  const page = await pages.blank();
  await page.goto(url);
  await sees(page, "A task of the default project");
  expect(page.url()).toBe(`${server.url}/runs`);
  await page.reload();
  await sees(page, "A task of the default project");

  const second = await pages.blank();
  await second.goto(url);
  await sees(second, /used already.*berth console/);
  await second.goto(await signInLink(server));
  await sees(second, "A task of the default project");
});

test("a link that fails says so, also in a browser that is signed in to another project", async () => {
  const page = await pages.signedIn(server);
  await page.goto(`${server.url}/#token=spent`);
  await sees(page, /still signed in to the project default.*used already.*A task of the default project/s);
  await link(page, "Agents").click();
  await expect.poll(() => page.getByRole("alert").count()).toBe(0);
});

test("a key signs in to the view that was asked for, and is kept nowhere", async () => {
  const page = await pages.blank();
  await page.goto(`${server.url}/credentials`);
  await enterKey(page, "wrong");
  await sees(page, "That key is not one of this server's");
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    expect(await axeViolations(page)).toEqual([]);
  }
  await enterKey(page, API_KEY);
  await sees(page, "No credentials yet");
  const kept = [page.url(), await page.context().storageState(), await page.evaluate("({ ...sessionStorage })")];
  expect(JSON.stringify(kept)).not.toContain(API_KEY);
  expect(await page.evaluate("document.cookie")).toBe("");
});

test("the next project sees nothing of the last, has empty states, and is signed out by a revocation", async () => {
  const { id, key } = await server.runtime.keys.create("fresh", "");
  const page = await pages.signedIn(server);
  await sees(page, "A task of the default project");
  await button(page, "Sign out").click();
  await enterKey(page, key);
  await sees(page, "No runs yet");
  const advice = {
    Agents: "berth deploy",
    Environments: "A run makes one",
    Triggers: "berth triggers create",
    Credentials: "Add a token",
  };
  for (const [section, text] of Object.entries(advice)) {
    await link(page, section).click();
    await sees(page, text);
  }
  await server.runtime.keys.revoke(id);
  await link(page, "Runs").click();
  await sees(page, "Sign in to Berth");
});

test("it works over plain HTTP under a listed name, and under no other", async () => {
  const run = await server.run("$ echo kept > /workspace/a.txt");
  const as = (name) => server.url.replace("127.0.0.1", name);
  const page = await pages.blank();
  await page.goto(`${as("berth.test")}/environments/${run.environment_id}?path=/workspace/a.txt`);
  await enterKey(page, API_KEY);
  await sees(page, "kept");
  const [download] = await Promise.all([page.waitForEvent("download"), link(page, "Download").click()]);
  expect(await download.failure()).toBeNull();
  await page.goto(as("other.test"));
  await sees(page, "BERTH_CONSOLE_HOSTS");
});

test("a page on another port of the host gets the cookie, and can do nothing with it", async () => {
  const neighbour = await startOrigin([], (_, response) => response.end("A neighbour"), { tls: false });
  onTestFinished(() => neighbour.close());
  const page = await pages.signedIn(server);
  await page.goto(`http://127.0.0.1:${neighbour.port}/`);
  const body = JSON.stringify({ id: "planted", type: "bearer_token", token: "value" });
  const post = ([url, body]) =>
    fetch(url, { method: "POST", mode: "no-cors", credentials: "include", body }).then(() => {});
  await page.evaluate(post, [`${server.url}/v1beta/credentials`, body]);
  expect((await server.call("/credentials")).credentials).toEqual([]);

  const { cookie } = neighbour.requests[0].headers;
  expect(cookie).toContain("berth_session");
  expect((await fetch(`${server.url}/v1beta/agents`, { headers: { cookie, origin: server.url } })).status).toBe(401);
});
