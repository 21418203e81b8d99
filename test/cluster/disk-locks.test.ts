import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { ContainerDriver } from "../../src/sandbox/drivers/container/container-driver.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { PostgresLocks } from "../../src/store/postgres-locks.ts";
import { startPostgres } from "../support/postgres.ts";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());

const NEVER = new AbortController().signal;
const isPending = (promise, ms = 1000) => Promise.race([promise.then(() => false), pause(ms, true)]);

async function replicas(silenceMs?) {
  const disk = randomUUID();
  const open = async () => {
    const db = await openPostgres(postgres.url);
    const locks = await PostgresLocks.open(db, silenceMs);
    onTestFinished(() => locks.close().then(() => db.destroy()));
    const wanted = vi.fn();
    return {
      locks,
      wanted,
      acquire: (signal = NEVER) => locks.acquire(disk, signal, wanted),
      read: () => locks.read(disk),
    };
  };
  return Promise.all([open(), open()]);
}

test("a holder hears of a waiter, who can give up, and who otherwise goes before the holder's next turn", async () => {
  const [one, other] = await replicas();
  const first = await one.acquire();
  await expect(other.acquire(AbortSignal.timeout(200))).rejects.toMatchObject({ name: "TimeoutError" });
  await pause(1500);
  one.wanted.mockClear();
  const second = other.acquire();
  await expect.poll(() => one.wanted).toHaveBeenCalled();
  await first.write("kept");
  first.release();
  const third = one.acquire();
  await second;
  expect([await isPending(third), await other.read()]).toEqual([true, "kept"]);
  await (await second).write(undefined);
  (await second).release();
  await third;
  expect(await one.read()).toBeUndefined();
});

test("many who count under the lock lose no step", async () => {
  const both = await replicas();
  const count = async ({ acquire, read }) => {
    const lock = await acquire();
    await lock.write(String(Number((await read()) ?? 0) + 1));
    lock.release();
  };
  await Promise.all(Array.from({ length: 20 }, (_, index) => count(both[index % 2])));
  expect(await both[0].read()).toBe("20");
});

test("a silent holder loses the lock, can no longer write, and is told when it wakes", async () => {
  const [frozen, other] = await replicas(2000);
  vi.useFakeTimers({ toFake: ["setInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const lost = await frozen.acquire();
  const taken = await other.acquire();
  await taken.write("new");
  await expect(lost.write("stale")).rejects.toMatchObject({ code: "aborted" });
  vi.advanceTimersByTime(400);
  await expect.poll(() => frozen.wanted).toHaveBeenCalled();
  lost.release();
  await pause(200);
  await taken.write("newer");
  expect(await frozen.read()).toBe("newer");
});

test("a silent holder cannot fork the files as it last knew them", async () => {
  const both = await replicas(2000);
  vi.useFakeTimers({ toFake: ["setInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const [frozen, other] = both.map(({ locks }) => new ContainerDriver({ locks }));
  const disk = randomUUID();
  await frozen.create(disk, []);
  const lost = await frozen.lock(disk, NEVER, () => {});
  const taken = await other.lock(disk, NEVER, () => {});
  await expect(lost.contents()).rejects.toMatchObject({ code: "aborted" });
  await expect(taken.contents()).resolves.toBeDefined();
});

test("a living holder keeps the lock through a crash of Postgres", async () => {
  const [holder, other] = await replicas(5000);
  const lock = await holder.acquire();
  const waiting = other.acquire();
  await postgres.restart();
  expect(await isPending(waiting, 7000)).toBe(true);
  await lock.write("still mine");
  lock.release();
  await waiting;
  expect(await other.read()).toBe("still mine");
});
