import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { LostRun } from "./event-log.ts";
import { Sealer } from "./sealer.ts";
import { openSqlite } from "./sqlite.ts";
import { Store } from "./store.ts";
import { DEFAULT_PROJECT as project } from "./tables.ts";

async function open(path = join(fileTree(), "berth.db"), key = "one key") {
  const db = await openSqlite(path);
  onTestFinished(() => db.destroy());
  return { path, db, store: await Store.open(db, new Sealer(key)) };
}

async function addRun(store, id, parentId = null) {
  const run = {
    project,
    id,
    parentId,
    createdAt: 1,
    updatedAt: 1,
    environmentId: "e",
    status: "in_progress",
    owner: "first",
    request: { agent: "a" },
  };
  await store.interactions.insert(
    { ...run, title: id, origin: null },
    { type: "input", content: [{ type: "text", text: id }] },
  );
  return store.events.writer(run);
}

test("a deleted interaction is erased as soon as no child needs it", async () => {
  const { db, store } = await open();
  await addRun(store, "a");
  await addRun(store, "b", "a");
  await addRun(store, "c", "b");
  const stored = async () => (await db.selectFrom("events").select("interaction_id").execute()).length;

  await store.interactions.delete("a");
  await store.interactions.delete("b");
  expect(await store.interactions.find(project, "a")).toBeUndefined();
  expect((await store.events.conversation("c")).map(({ content }) => content[0].text)).toEqual(["a", "b", "c"]);
  await store.interactions.delete("c");
  expect(await stored()).toBe(0);
});

test("a follower on another connection sees every event once, in order", async () => {
  const { path, store } = await open();
  const emit = await addRun(store, "a");
  const other = await open(path);
  const seen = (async () => {
    const numbers = [];
    for await (const { seq } of other.store.events.follow("a")) numbers.push(seq);
    return numbers;
  })();
  for (let index = 0; index < 200; index++) emit({ type: "delta", kind: "text", text: "x" });
  await emit({ type: "finished", status: "completed" });
  expect(await seen).toEqual(Array.from({ length: 202 }, (_, index) => index + 1));
  expect(await store.interactions.find(project, "a")).toMatchObject({ status: "completed" });
});

test("a database from a newer release is refused", async () => {
  const { path, db } = await open();
  await db.insertInto("schema_version").values({ version: 99 }).execute();
  await expect(openSqlite(path)).rejects.toThrow(/newer Berth/);
});

test("another encryption key is refused before it can write", async () => {
  const { path } = await open();
  await expect(open(path, "another key")).rejects.toThrow(/another encryption key/);
});

test("updates of one document from two connections lose nothing", async () => {
  const { path, store } = await open();
  const other = await open(path);
  await store.credentials.insert(project, "a", 0);
  const add = ({ credentials }) => credentials.update(project, "a", (count) => count + 1);
  await Promise.all(Array.from({ length: 20 }, (_, index) => add(index % 2 ? store : other.store)));
  expect(await store.credentials.find(project, "a")).toBe(20);
});

test("a run has one heir, and its earlier owner can no longer write", async () => {
  const { store } = await open();
  const stale = await addRun(store, "a");
  const held = { id: "a", owner: "first" };
  const claims = await Promise.all(["second", "third"].map((heir) => store.interactions.claim(held, heir)));
  expect(claims.filter(Boolean)).toHaveLength(1);
  await expect(stale({ type: "finished", status: "failed" })).rejects.toBeInstanceOf(LostRun);
  const emit = await store.events.writer(claims.find(Boolean));
  await emit({ type: "finished", status: "completed" });
  await expect(emit({ type: "nudge", text: "late" })).rejects.toBeInstanceOf(LostRun);
  expect(await store.events.lastSeq("a")).toBe(2);
});
