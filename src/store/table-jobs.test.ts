import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { openSqlite } from "./sqlite.ts";
import { TableJobs } from "./table-jobs.ts";

/** Two queues on one table, as two servers would have. */
async function setUp() {
  vi.useFakeTimers({ toFake: ["Date"] });
  const db = await openSqlite(":memory:");
  const errors = [];
  const [one, other] = [1, 2].map(() => new TableJobs(db, (error) => errors.push(error)));
  onTestFinished(async () => {
    await Promise.all([one.stop(), other.stop()]);
    await db.destroy();
    vi.useRealTimers();
  });
  const waiting = async () => (await db.selectFrom("jobs").select("key").execute()).map(({ key }) => key);
  return { db, one, other, errors, waiting, skip: (seconds) => vi.setSystemTime(Date.now() + seconds * 1000) };
}
const eventually = (read) => expect.poll(read, { timeout: 10_000 });

test("two workers handle each job once, not before its time, and only from their queue", async () => {
  const { db, one, other, waiting, skip } = await setUp();
  const handled = [];
  for (const jobs of [one, other]) jobs.work("q", async ({ n }) => void handled.push(n));
  await db
    .insertInto("jobs")
    .values({ queue: "q", key: "later", data: '{"n":"later"}', due_at: Date.now() + 1000 })
    .execute();
  await one.send("elsewhere", "foreign", { n: "foreign" });
  for (const n of [1, 2, 3]) await one.send("q", `key${n}`, { n });
  await other.send("q", "later", { n: "duplicate" });
  await eventually(waiting).toHaveLength(2);
  expect(handled.sort()).toEqual([1, 2, 3]);
  skip(1);
  await eventually(waiting).toEqual(["foreign"]);
  expect(handled).toEqual([1, 2, 3, "later"]);
});

test("a handler that throws is reported and tried again later", async () => {
  const { one, errors, waiting, skip } = await setUp();
  const handle = vi.fn().mockRejectedValueOnce(new Error("no")).mockResolvedValue(undefined);
  one.work("q", handle);
  await one.send("q", "key", {});
  await eventually(() => errors).toHaveLength(1);
  await sleep(600);
  expect(handle).toHaveBeenCalledTimes(1);
  skip(5);
  await eventually(waiting).toEqual([]);
  expect(handle).toHaveBeenCalledTimes(2);
});

test("a job in hand holds up no other, passes on when its lease ends, and is waited for at a stop", async () => {
  const { one, other, waiting, skip } = await setUp();
  const handled = [];
  let finish = () => {};
  one.work("q", async ({ n }) => {
    handled.push(`one ${n}`);
    if (n === "slow") await new Promise<void>((resolve) => (finish = resolve));
  });
  await one.send("q", "slow", { n: "slow" });
  await eventually(() => handled).toEqual(["one slow"]);
  await one.send("q", "quick", { n: "quick" });
  await eventually(waiting).toEqual(["slow"]);

  other.work("q", async ({ n }) => void handled.push(`other ${n}`));
  const stopped = one.stop().then(() => handled.push("stopped"));
  await sleep(600);
  expect(handled).toEqual(["one slow", "one quick"]);
  skip(16);
  await eventually(waiting).toEqual([]);
  finish();
  await stopped;
  expect(handled.slice(2)).toEqual(["other slow", "stopped"]);
});

test("a job past 256 in hand waits for one of them to end", async () => {
  const { one, waiting } = await setUp();
  const finishers = [];
  for (let key = 0; key <= 256; key++) await one.send("q", String(key), {});
  one.work("q", () => new Promise((finish) => finishers.push(finish)));
  await eventually(() => finishers.length).toBeGreaterThanOrEqual(256);
  await sleep(600);
  const inHand = finishers.length;
  for (const finish of finishers) finish();
  await eventually(() => finishers).toHaveLength(257);
  finishers[256]();
  await eventually(waiting).toEqual([]);
  expect(inHand).toBe(256);
});
