import { mkdtempSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { FolderBlobs } from "../docker/folder-blobs.ts";
import { FolderLocks } from "../docker/folder-locks.ts";
import { LayerStore, userOf } from "./layer-store.ts";
import { UNFINISHED } from "./manifest.ts";

const NEVER = new AbortController().signal;

function open() {
  const folder = mkdtempSync(join(tmpdir(), "berth-blobs-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const drafts = join(folder, "drafts");
  const store = new LayerStore(new FolderBlobs(folder, drafts));
  const names = (below) => readdirSync(join(folder, below), { recursive: true }).sort();
  return { folder, store, names, locks: new FolderLocks(join(folder, "disks"), drafts) };
}

test("a layer goes with its last user, and content that fails leaves nothing", async () => {
  const { store, names } = open();
  const id = await store.add(Readable.from(["bytes"]), "first");
  const unpin = await store.pin([{ id }]);
  await store.release([{ id }], "first");
  expect(names("layers")).toEqual([id]);
  await unpin();
  const failing = new Readable({ read: () => void failing.destroy(new Error("broke off")) });
  await expect(store.add(failing, "first")).rejects.toThrow("broke off");
  expect(["layers", "uses", "drafts"].flatMap(names)).toEqual([]);
});

test("a listing finds the user who took the place of one that left meanwhile", async () => {
  const { folder } = open();
  const blobs = new FolderBlobs(folder, join(folder, "drafts"));
  const users = ["uses/layer/a", "uses/layer/b"];
  for (const key of users) await blobs.put(key, Readable.from([]));
  const listing = blobs.list("uses/layer/");
  await listing.next();
  await blobs.put("uses/layer/fork", Readable.from([]));
  for (const key of users) await blobs.delete(key);
  expect((await listing.next()).value).toMatchObject({ key: "uses/layer/fork" });
});

test("a sweep takes what crashes left a day ago, and nothing of a disk that it cannot find", async () => {
  const { folder, store, names, locks } = open();
  const add = (user) => store.add(Readable.from(["bytes"]), user);
  const kept = [await add(userOf("a.b", "01")), await add(userOf("unknown", "02"))];
  for (const user of [userOf("a.b", "01"), userOf("a.b", "03"), userOf("removed", "04"), "pin05"]) await add(user);
  rmSync(join(folder, "uses", await add("lost")), { recursive: true });
  const manifest = { id: "01", layers: [{ id: kept[0], bytes: 5, generation: 1 }], size: { files: 1, bytes: 5 } };
  for (const [disk, text] of Object.entries({ "a.b": JSON.stringify(manifest), removed: UNFINISHED })) {
    const lock = await locks.acquire(disk, NEVER, () => {});
    await lock.write(text).finally(lock.release);
  }
  await store.sweep(locks);
  expect(names("layers")).toHaveLength(7);
  for (const name of names(".")) utimesSync(join(folder, name), 0, 0);
  await store.sweep(locks);
  expect(names("layers")).toEqual(kept.sort());
});

test("a lock has one holder, who hears of those that wait and cannot write afterwards", async () => {
  const { locks, names } = open();
  const onWanted = vi.fn();
  const first = await locks.acquire("a", NEVER, onWanted);
  await expect(locks.acquire("a", AbortSignal.timeout(1), () => {})).rejects.toMatchObject({ name: "TimeoutError" });
  const waiting = locks.acquire("a", NEVER, () => {});
  await expect.poll(() => onWanted).toHaveBeenCalled();
  await first.write("first");
  first.release();
  const second = await waiting;
  await expect(first.write("stale")).rejects.toThrow("released");
  expect(await locks.read("a")).toBe("first");
  await second.write(undefined).finally(second.release);
  expect(names("disks")).toEqual([]);
});
