import { setTimeout as pause } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { DiskLocks } from "../../src/disks/disk-locks.ts";
import { Disks } from "../../src/disks/disks.ts";
import { Ownership } from "../../src/runtime/runs/ownership.ts";
import { DiskStore } from "../../src/store/disk-store.ts";
import { ObjectStore } from "../../src/store/object-store.ts";
import { OwnerStore } from "../../src/store/owner-store.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { startPostgres } from "../support/postgres.ts";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());

const NEVER = new AbortController().signal;
const isPending = (promise, ms = 1000) => Promise.race([promise.then(() => false), pause(ms, true)]);

/** Two replicas and one disk, whose notices stand for its state. No sandbox starts. */
async function replicas() {
  const url = await postgres.database();
  const open = async () => {
    const db = await openPostgres(url);
    const store = { disks: new DiskStore(db), objects: new ObjectStore(db) };
    const heartbeats = new OwnerStore(db);
    const owners = new Ownership(heartbeats, { warn() {} }, true);
    const disks = new Disks({ driver: {}, blobs: {}, store, owners, idleMs: 0, maxAlive: 1 });
    const locks = new DiskLocks(store.disks, disks.snapshots.objects, owners);
    onTestFinished(async () => {
      locks.close();
      await disks.close();
      await owners.leave();
      await db.destroy();
    });
    const wanted = vi.fn();
    return {
      disks,
      store,
      wanted,
      acquire: (signal = NEVER) => locks.acquire("a", signal, () => wanted()),
      release: () => locks.release("a"),
      read: async () => JSON.parse((await store.disks.find("a")).state).notices[0],
      /** As if its last heartbeat were a minute ago. */
      async fallSilent() {
        vi.spyOn(heartbeats, "heartbeat").mockResolvedValue();
        await db
          .updateTable("owners")
          .set("seen_at", Date.now() - 60_000)
          .where("id", "=", owners.id)
          .execute();
      },
    };
  };
  const both = await Promise.all([open(), open()]);
  await both[0].disks.create("a");
  return both;
}

const write = (disk, text) => disk.save({ notices: [text] });

test("a holder hears of a waiter, who can give up, and who otherwise goes before the holder's next turn", async () => {
  const [one, other] = await replicas();
  const first = await one.acquire();
  await expect(other.acquire(AbortSignal.timeout(200))).rejects.toMatchObject({ name: "TimeoutError" });
  await pause(500);
  one.wanted.mockClear();
  await pause(500);
  expect(one.wanted).not.toHaveBeenCalled();
  const second = other.acquire();
  await expect.poll(() => one.wanted).toHaveBeenCalled();
  await write(first, "kept");
  await one.release();
  const third = one.acquire();
  expect([(await second).state.notices, await isPending(third)]).toEqual([["kept"], true]);
  await (await second).remove();
  await expect(third).rejects.toMatchObject({ code: "not_found" });
  expect(await one.store.disks.find("a")).toBeUndefined();
});

test("many who count under the lease lose no step", async () => {
  const both = await replicas();
  const count = ({ copy: { disk } }) => write(disk, String(Number(disk.state.notices[0] ?? 0) + 1));
  await Promise.all(Array.from({ length: 20 }, (_, index) => both[index % 2].disks.withLease("a", count)));
  expect(await both[0].read()).toBe("20");
});

test("a silent holder loses the lock, can no longer write, and is told when it wakes", async () => {
  const [frozen, other] = await replicas();
  const lost = await frozen.acquire();
  await frozen.fallSilent();
  const taken = await other.acquire();
  await write(taken, "new");
  await expect(write(lost, "stale")).rejects.toMatchObject({ code: "aborted" });
  frozen.wanted.mockClear();
  await expect.poll(() => frozen.wanted, { timeout: 10_000 }).toHaveBeenCalled();
  await frozen.release();
  await write(taken, "newer");
  expect(await frozen.read()).toBe("newer");
});

test("a silent holder cannot fork the files as it last knew them", async () => {
  const [frozen, other] = await replicas();
  const leave = await frozen.disks.reserve("a");
  await frozen.fallSilent();
  await other.disks.withLease("a", ({ copy }) => copy.disk.save({ image: "newer" }));
  await frozen.disks.create("fork", ["a"]);
  leave();
  expect(JSON.parse((await other.store.disks.find("fork")).state).image).toBe("newer");
});

test("a release that is tried again does not free the lock that its process has taken since", async () => {
  const [{ acquire, release, store, read }] = await replicas();
  await acquire();
  const replace = store.disks.replace.bind(store.disks);
  const retries = vi
    .spyOn(store.disks, "replace")
    .mockRejectedValueOnce(new Error("The database is away."))
    .mockImplementationOnce((...args) => pause(500).then(() => replace(...args)));
  await release();
  await expect.poll(() => retries.mock.calls.length).toBeGreaterThan(1);
  const again = await acquire();
  await retries.mock.results[1].value;
  await write(again, "mine");
  expect(await read()).toBe("mine");
});

test("a living holder keeps the lock through an outage of Postgres that is as long as a silence", async () => {
  const [holder, other] = await replicas();
  const lock = await holder.acquire();
  const waiting = other.acquire();
  await expect.poll(() => holder.wanted).toHaveBeenCalled();
  await postgres.whileDown(() => pause(21_000));
  expect(await isPending(waiting, 7000)).toBe(true);
  await write(lock, "still mine");
  await holder.release();
  expect((await waiting).state.notices).toEqual(["still mine"]);
});
