import { sql } from "kysely";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ObjectStore, replaceHolds } from "../../src/store/object-store.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { startPostgres } from "../support/postgres.ts";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());

async function open() {
  const db = await openPostgres(await postgres.database());
  onTestFinished(() => db.destroy());
  const [store, removed] = [new ObjectStore(db), []];
  const waiting = async () => (await sql`select pid from pg_locks where not granted`.execute(db)).rows;
  return {
    db,
    store,
    removed,
    collect: (ids) => store.collect(ids, async (id) => void removed.push(id), 8),
    left: async () => (await db.selectFrom("objects").select("id").execute()).map(({ id }) => id).sort(),
    untilOneWaits: () => expect.poll(waiting).toHaveLength(1),
  };
}

const page = (id, ...links) => ({ id, place: "row", body: Buffer.from(id), links });
const blob = (id) => ({ id, place: "blob" });

test.each(["page", "blob"])("a %s that gets a holder during a collection stays, and the others go", async (held) => {
  const { db, store, collect, left, removed, untilOneWaits } = await open();
  await store.insert([page("page"), blob("blob"), page("other", "below"), blob("below")]);
  let collecting;
  await db.transaction().execute(async (holder) => {
    await replaceHolds(holder, "disk:a", [held]);
    collecting = collect(["page", "blob", "other"]);
    await untilOneWaits();
  });
  await collecting;
  expect([await left(), removed.includes(held)]).toEqual([[held], false]);
});

test("nothing can hold a blob once its deletion has begun", async () => {
  const { store, left } = await open();
  await store.insert([blob("a")]);
  let holding;
  await store.collect(["a"], async () => {
    holding = await store.hold("disk:a", ["a"]).catch((error) => error);
  });
  expect([holding, await left()]).toEqual([expect.any(Error), []]);
});

test("holders that let go at once leave nothing of what they shared", async () => {
  const { store, collect, left, removed } = await open();
  const shared = Array.from({ length: 600 }, (_, index) => `shared${index}`);
  const roots = Array.from({ length: 8 }, (_, index) => `root${index}`);
  const pages = roots.map((id, index) => page(id, ...(index % 2 ? shared : shared.toReversed())));
  await store.insert([...shared.map((id, index) => (index % 2 ? blob(id) : page(id))), ...pages]);
  for (const id of roots) await store.hold(`disk:${id}`, [id]);
  await Promise.all(roots.map(async (id) => collect(await store.hold(`disk:${id}`, []))));
  expect([await left(), removed.length]).toEqual([[], 300]);
});

test("holders are found by the start of their names, however the database sorts text", async () => {
  const { store } = await open();
  await store.insert([page("a"), page("pin1", "a")]);
  for (const holder of ["upgrade:0f", "upgrade:f0", "upgraded", "pin:1:a"]) await store.hold(holder, ["a"]);
  expect((await store.holders("upgrade:")).sort()).toEqual(["upgrade:0f", "upgrade:f0"]);
  expect(await store.holders("pin:")).toEqual(["pin:1:a"]);
});
