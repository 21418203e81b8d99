import { sql } from "kysely";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { BossJobs } from "../../src/store/boss-jobs.ts";
import { EnvironmentStore } from "../../src/store/environment-store.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { Sealer } from "../../src/store/sealer.ts";
import { berth, modelVariables, serve } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obeyChat } from "../support/obedient-model.ts";
import { startPostgres } from "../support/postgres.ts";
import { collect, frames } from "../support/server.ts";
import { describeStore } from "../support/store-suite.ts";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());

describe("the store on Postgres", () => {
  describeStore(() => postgres.database(), openPostgres);

  test("repeats a write to an environment whose connection was cut", async () => {
    const url = await postgres.database();
    const [db, other] = [await openPostgres(url), await openPostgres(url)];
    onTestFinished(() => Promise.all([db.destroy(), other.destroy()]).then(() => {}));
    let touched;
    await other.transaction().execute(async (blocker) => {
      await sql`lock table environments`.execute(blocker);
      touched = new EnvironmentStore(db, new Sealer("k".repeat(32))).touch("default", "none").catch((error) => error);
      const cut = sql`select pg_terminate_backend(pid) from pg_locks where not granted`;
      await expect.poll(async () => (await cut.execute(blocker)).rows).toHaveLength(1);
    });
    expect(await touched).toBe(false);
  });

  test("is made once by processes that start together", async () => {
    const url = await postgres.database();
    const all = await Promise.all([1, 2, 3].map(() => openPostgres(url)));
    expect(await all[0].selectFrom("projects").select("id").execute()).toEqual([{ id: "default" }]);
    await Promise.all(all.map((db) => db.destroy()));
  });
});

test("pg-boss keeps one job for a key, lets none hold up another, and retries a failure", async () => {
  const url = await postgres.database();
  const errors = [];
  const [one, other] = [1, 2].map(() => new BossJobs(url, (error) => errors.push(error.message)));
  let finish = () => {};
  onTestFinished(async () => {
    finish();
    await Promise.all([one.close(), other.close()]);
  });
  const handled = [];
  const flaky = vi.fn().mockRejectedValueOnce(new Error("once"));
  for (const name of ["slow", "slow", "quick", "flaky"]) await one.send("some queue", name, { name });
  for (const jobs of [one, other]) {
    jobs.work("some queue", async ({ name }) => {
      handled.push(name);
      if (name === "slow") await new Promise((resolve) => (finish = resolve));
      if (name === "flaky") await flaky();
    });
  }
  await expect.poll(() => handled.toSorted()).toEqual(["flaky", "flaky", "quick", "slow"]);
  for (const name of ["slow", "quick"]) await other.send("some queue", name, { name });
  await expect.poll(() => handled.slice(4)).toEqual(["quick"]);
  expect(errors).toEqual(["once"]);
});

test("work that begins while Postgres is down is taken up when it is back", async () => {
  const errors = [];
  const jobs = new BossJobs(await postgres.database(), (error) => errors.push(error));
  onTestFinished(() => jobs.close());
  const handled = [];
  await postgres.whileDown(async () => {
    jobs.work("late", async ({ name }) => void handled.push(name));
    await expect.poll(() => errors.length).toBeGreaterThan(0);
  });
  await vi.waitFor(() => jobs.send("late", "key", { name: "one" }), { timeout: 30_000 });
  await expect.poll(() => handled).toEqual(["one"]);
});

/** With the local driver, so that these cases are about the database alone. */
describe("two servers on one database", { timeout: 180_000 }, () => {
  async function setUp(more = {}) {
    const [data, mock] = [dataFolder(), await mockCompatibleServer(obeyChat)];
    const shared = { BERTH_DATABASE_URL: await postgres.database(), BERTH_ENCRYPTION_KEY: "k".repeat(32) };
    const env = { BERTH_DATA_DIR: data.path, ...shared, ...modelVariables(mock), ...more };
    const servers = await Promise.all([serve({ env }), serve({ env })]);
    onTestFinished(async () => {
      await Promise.all(servers.map((server) => server.stop("SIGKILL")));
      await Promise.all([mock.close(), data.remove()]);
    });
    return { servers, env };
  }

  test("share background runs by their room, and a cancel reaches one that nobody has taken", async () => {
    const { servers, env } = await setUp({ BERTH_MAX_RUNS: "1" });
    const [first, second] = servers;
    const start = (input) => first.run(input, { background: true });
    const busy = [await start("$ sleep 600"), await start("$ sleep 600")];
    for (const { id } of busy) await second.until(id, ({ type }) => type === "tool_started");
    const [dropped, waiting] = [await start("$ echo never"), await start("$ echo third")];
    const cancel = ({ id }) => second.call(`/interactions/${id}/cancel`, { method: "POST" });
    expect(await cancel(dropped)).toMatchObject({ status: "cancelled", usage: { total_tokens: 0 } });
    await cancel(busy[0]);
    expect((await first.ended(waiting.id)).steps.at(-1).content[0].text).toBe("third");

    expect((await first.call("/interactions/%00")).http).toBe(400);
    expect((await berth(["runs", "list"], { env })).stdout).toContain(waiting.id);
    expect((await berth(["runs", "list"], { env: { ...env, BERTH_ENCRYPTION_KEY: "" } })).stderr).toContain(
      "must share a key",
    );
  });

  test("lose no event and repeat no command when Postgres crashes under them", async () => {
    const [first, second] = (await setUp()).servers;
    const lines = Array.from({ length: 40 }, (_, line) => line);
    const input = [...lines.map((line) => `$ echo ${line} >> /lines; sleep 0.2`), "$ cat /lines"].join("\n");
    const runs = await Promise.all([first, second].map((server) => server.run(input, { background: true })));
    const streamed = collect(frames(await second.send(`/interactions/${runs[0].id}?stream=true`)));
    for (const line of [3, 15]) {
      await first.until(runs[0].id, ({ call }) => call?.arguments.code.startsWith(`echo ${line} `));
      await postgres.restart();
    }
    for (const { id } of runs) {
      const { status, steps } = await first.ended(id);
      expect([status, steps.at(-2).result]).toEqual(["completed", `${lines.join("\n")}\n`]);
    }
    expect((await streamed).at(-1).interaction.status).toBe("completed");
    expect((await second.run("$ echo after", { background: true }).then(({ id }) => first.ended(id))).status).toBe(
      "completed",
    );
  });
});
