import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { scriptedModel } from "../../src/models/scripted.ts";
import { obedientModel } from "../support/obedient-model.ts";
import { startServer } from "../support/server.ts";
import { startScene, WEATHER } from "./scene.ts";
import { button, idIn, link, sees, useBrowser } from "./support.ts";

const pages = useBrowser();
let scene;
let server;

beforeAll(async () => {
  scene = await startScene();
  server = scene.server;
});
afterAll(() => scene.close());

const WAIT = "$ curl -s https://ci.test/hold";
const summaryOf = (page) => server.call(`/berth/v1/interactions/${idIn(page)}`);

async function open({ id }) {
  const page = await pages.signedIn(server);
  await page.goto(`/runs/${id}`);
  return page;
}

async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

test("a run is started with a file, shows its steps and a denial before it ends, and its result is downloaded", async () => {
  const page = await pages.signedIn(server);
  await link(page, "New run").click();
  await page.getByLabel("Agent").selectOption("maintainer");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "big data.txt", mimeType: "text/plain", buffer: Buffer.alloc(2_000_000, "a") });
  await say(page, `$ wc -c < '/workspace/big data.txt' | tee /workspace/size.txt\n$ rm -rf /workspace\n${WAIT}`);
  await sees(page, /2000000.*Denied.*Delete files one by one/s);

  await link(page, "Open the run").click();
  await page.getByLabel("Find in steps").waitFor();
  await sees(page, /2000000.*Denied.*Running/s);
  const run = await summaryOf(page);
  expect(run.status).toBe("in_progress");
  await scene.release("released");
  await sees(page, /Completed.*released/s);

  await link(page, run.environment_id.slice(0, 12)).click();
  await link(page, "size.txt").click();
  const [download] = await Promise.all([page.waitForEvent("download"), link(page, "Download").click()]);
  expect(download.suggestedFilename()).toBe("size.txt");
  expect(await readFile(await download.path(), "utf8")).toBe("2000000\n");
});

test("a run shows its diffs, verdicts, hosts and costs, and its steps can be filtered", async () => {
  const page = await open(scene.fix);
  await sees(page, /tokens in \d/);
  expect(await page.locator(".line.added").innerText()).toContain("(100 - discount)");
  await sees(page, /metrics\.test blocked.*ci\.test allowed/s);
  const { tokens } = await summaryOf(page);
  await sees(page, `${tokens.toLocaleString("en")} of 20,000 tokens`);
  await page.getByLabel("Steps to show").selectOption("Denied or blocked");
  await sees(page, "2 of 7 steps");
  await page.getByLabel("Find in steps").fill("PYCACHE");
  await page.reload();
  await sees(page, "1 of 7 steps");
});

test("a compaction is shown, with its summary", async () => {
  const small = await startServer({ compactAt: 4000 });
  onTestFinished(() => small.close());
  const print = (index) => ({
    calls: [{ name: "code_execution", arguments: { code: `seq ${index}000 ${index}400` } }],
  });
  small.use(
    scriptedModel(({ tools }, index) =>
      tools.length === 0 ? "Numbers were printed." : index < 9 ? print(index + 1) : "Done.",
    ),
  );
  const { id } = await small.run("Count.");
  const page = await pages.signedIn(small);
  await page.goto(`/runs/${id}?find=were+printed`);
  await page
    .getByText(/From about [\d,]+ tokens to/)
    .first()
    .click();
  await sees(page, "Numbers were printed.");
});

test("a paused run is resumed with a new budget, and keeps its instruction", async () => {
  const model = server.use(obedientModel());
  const paused = await server.run("$ echo one", {
    system_instruction: "Be brief.",
    agent_config: { max_total_tokens: 10 },
  });
  const page = await open(paused);
  await sees(page, /Paused.*budget of 10 tokens/s);
  await page.getByLabel("New budget in tokens").fill("50000");
  await button(page, "Resume").click();
  await sees(page, /Completed.*of 50,000 tokens/s);
  expect(await summaryOf(page)).toMatchObject({
    previous_interaction_id: paused.id,
    environment_id: paused.environment_id,
  });
  expect(model.requests.at(-1).system).toContain("Be brief.");
  await page.goBack();
  await sees(page, "The conversation went on in");
  expect(await button(page, "Resume").count()).toBe(0);
});

test("pending function calls are answered together", async () => {
  const page = await open(
    await server.run('! get_weather {"city": "Oslo"}\n! get_weather {"city": "Rome"}', { tools: WEATHER }),
  );
  await page.getByLabel("Result of get_weather").first().fill("Rain.");
  await page.getByLabel("Result of get_weather").last().fill("Unknown.");
  await page.getByLabel("The call failed").last().check();
  await button(page, "Send results").click();
  await sees(page, /Completed.*Rain\.Unknown\./s);
  expect((await server.events(idIn(page)))[0].results.map(({ is_error }) => is_error)).toEqual([false, true]);
});

test("a call that its client answers meanwhile is no longer offered", async () => {
  const waiting = await server.run('! get_weather {"city": "Oslo"}', { tools: WEATHER });
  const page = await open(waiting);
  await page.waitForLoadState("networkidle");
  await sees(page, "The agent is waiting for an answer");
  const call_id = waiting.steps.find(({ type }) => type === "function_call").id;
  await server.run([{ type: "function_result", call_id, result: "Rain." }], {
    previous_interaction_id: waiting.id,
    environment: waiting.environment_id,
  });
  await sees(page, "The conversation went on in");
  expect(await button(page, "Send result").count()).toBe(0);
});

test("a run names its follow-up, though a page of newer runs shares its environment", async () => {
  const first = await server.run("$ true");
  const environment = first.environment_id;
  await server.run("$ true", { environment, previous_interaction_id: first.id });
  for (let count = 0; count < 100; count++) await server.run("$ true", { environment });
  await sees(await open(first), "Followed by");
});

test("a branch works in a copy of the files, and a continuation in the same ones", async () => {
  const first = await server.run("$ echo trunk > /workspace/name");
  const page = await open(first);
  await page.getByLabel("Message").fill("$ sed -i s/trunk/twig/ /workspace/name; rev /workspace/name");
  await button(page, "Branch").click();
  await sees(page, "giwt");
  await page.goto(`/runs/${first.id}`);
  await say(page, "$ rev /workspace/name");
  await sees(page, "knurt");
  expect((await summaryOf(page)).environment_id).toBe(first.environment_id);
});

test("a run is cancelled", async () => {
  const page = await open(await server.run("$ sleep 600", { background: true }));
  await button(page, "Cancel run").click();
  await sees(page, "Cancelled");
  expect((await summaryOf(page)).status).toBe("cancelled");
});

test("a stream that breaks goes on from its last event, with no step twice", async () => {
  const run = await server.run(`$ echo early\n${WAIT}`, { background: true });
  await server.until(run.id, ({ type }) => type === "tool_result");
  const before = await server.events(run.id);
  const page = await pages.signedIn(server);
  const asked = [];
  let isDown = true;
  await page.route(/\/events\?/, (route) => {
    asked.push(Number(new URL(route.request().url()).searchParams.get("after")));
    if (asked.length === 1)
      return route.fulfill({ body: before.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") });
    return isDown ? route.abort() : route.continue();
  });
  await page.goto(`/runs/${run.id}`);
  await sees(page, "Reconnecting");
  await scene.release("released");
  isDown = false;
  await sees(page, /Completed.*5 steps.*released/s);
  expect(new Set(asked)).toEqual(new Set([0, before.at(-1).seq]));
});

test("a chat goes on in an existing sandbox, survives a reload, and replaces no file", async () => {
  const { environment_id } = await server.run("$ echo mine > /workspace/a.txt");
  const page = await pages.signedIn(server);
  await link(page, "Playground").click();
  await page.getByLabel("Sandbox").selectOption(environment_id);
  await say(page, "first");
  await sees(page, /You said: first.*Send/s);
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("theirs") });
  await say(page, "$ rev /workspace/a.txt");
  await sees(page, "has a /workspace/a.txt already");
  await button(page, "Remove a.txt").click();
  await button(page, "Send").click();
  await sees(page, "enim");
  await page.reload();
  await sees(page, /You said: first.*enim/s);
});

test("the list is searched and filtered through its URL, and takes in new runs", async () => {
  const page = await pages.signedIn(server);
  const titles = () => page.locator("tbody .row-link").allInnerTexts();
  expect(await page.getByRole("img", { name: /^Tokens by day/ }).getAttribute("aria-label")).toMatch(
    /maintainer [\d,]+/,
  );
  await page.getByLabel("Search runs").pressSequentially("50%25 & more");
  await sees(page, "No run matches");
  await server.run("Take 50%25 & more");
  await expect.poll(titles).toEqual(["Take 50%25 & more"]);
  await link(page, "Runs").click();
  await page.getByLabel("Status").selectOption("Paused");
  await page.reload();
  await expect.poll(titles).toContain("$ ls /usr");
  expect(await titles()).not.toContain("Take 50%25 & more");
  await page.getByLabel("Agent").selectOption("maintainer");
  await sees(page, "No run matches");
});
