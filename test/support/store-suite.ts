import { expect, onTestFinished, test } from "vitest";
import { LostRun } from "../../src/store/event-log.ts";
import { AlreadyAnswered } from "../../src/store/interaction-store.ts";
import { addInbox } from "../../src/store/migrations.ts";
import { Sealer } from "../../src/store/sealer.ts";
import { openStore } from "../../src/store/store.ts";
import { DEFAULT_PROJECT as project } from "../../src/store/tables.ts";

/** What every database must do. `fresh` gives the place of a new one, and `connect` opens it. */
export function describeStore(fresh, connect) {
  async function open(given?, key = "one key") {
    const path = given ?? (await fresh());
    const db = await connect(path);
    onTestFinished(() => db.destroy());
    return { path, db, store: await openStore(db, new Sealer(key)) };
  }

  async function addRun(store, id, parentId = null, answer_digest = undefined) {
    const run = {
      project,
      id,
      parentId,
      createdAt: 1,
      updatedAt: 1,
      environmentId: "e",
      status: "in_progress",
      owner: "first",
      request: { agent: "a", answer_digest },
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
    await expect(connect(path)).rejects.toThrow(/newer Berth/);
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

  const cancel = (reason) => ({ type: "cancel", reason });

  test("messages from two connections wait for whoever owns the run, until it ends or is deleted", async () => {
    const { path, db, store } = await open();
    const other = await open(path);
    for (const id of ["a", "b"]) await addRun(store, id);
    await Promise.all(Array.from({ length: 10 }, () => store.inbox.send("a", cancel("x"))));
    await other.store.inbox.send("a", cancel("last \0"));
    await store.inbox.send("b", cancel("b"));
    const run = await store.interactions.claim({ id: "a", owner: "first" }, "second");
    expect(await store.inbox.pending({ owner: "first" })).toEqual([{ runId: "b", ...cancel("b") }]);
    const reasons = (await store.inbox.pending({ owner: "second" })).map(({ reason }) => reason);
    expect(reasons).toEqual([...Array(10).fill("x"), "last \0"]);

    const emit = await store.events.writer(run);
    await Promise.all([emit({ type: "finished", status: "cancelled" }), store.inbox.send("a", cancel("racing"))]);
    await store.inbox.send("a", cancel("late"));
    await store.interactions.delete("b");
    expect(await db.selectFrom("inbox").selectAll().execute()).toEqual([]);
  });

  test("a cancel that was stored before there was an inbox is carried over, unless its run has ended", async () => {
    const { path, db, store } = await open();
    const [ended] = [await addRun(store, "ended"), await addRun(store, "cancelled"), await addRun(store, "running")];
    await ended({ type: "finished", status: "cancelled" });
    await db.schema.dropTable("inbox").execute();
    await db.schema.alterTable("interactions").addColumn("cancel_reason", "text").execute();
    await db.updateTable("interactions").set({ cancel_reason: 'Said "stop".' }).where("id", "!=", "running").execute();
    await addInbox(db);

    const later = await open(path);
    expect(await later.store.inbox.pending({ owner: "first" })).toEqual([
      { runId: "cancelled", ...cancel('Said "stop".') },
    ]);
    expect(await later.db.selectFrom("inbox").select("interaction_id").execute()).toHaveLength(1);
  });

  test("a parent that was deleted meanwhile takes no child", async () => {
    const { store } = await open();
    await addRun(store, "a");
    await store.interactions.delete("a");
    await expect(addRun(store, "b", "a")).rejects.toThrow(/just been deleted/);
  });

  test("of many answers at once, one is stored, and the parent remembers it", async () => {
    const { store } = await open();
    await addRun(store, "a");
    const ids = ["b", "c", "d", "e", "f", "g"];
    const tries = await Promise.allSettled(ids.map((id) => addRun(store, id, "a", id)));
    const winner = ids[tries.findIndex(({ status }) => status === "fulfilled")];
    expect(tries.filter(({ reason }) => reason instanceof AlreadyAnswered)).toHaveLength(5);
    await Promise.all([1, 2].map(() => store.interactions.countClient("a", 1)));
    await store.interactions.delete(winner);
    expect((await store.interactions.find(project, "a")).request.answer).toEqual({
      id: winner,
      digest: winner,
      clients: 3,
    });
  });

  test("a model call is under way from its first estimate until it is settled", async () => {
    const { store } = await open();
    const [a, b] = [await addRun(store, "a"), await addRun(store, "b"), await addRun(store, "idle")];
    const usage = (input) => ({ input, cached: 0, output: 1, thought: 0 });
    for (const [emit, input] of [
      [a, 10],
      [a, 20],
      [b, 300],
    ])
      await emit({ type: "accrued", estimate: usage(input) });
    await a({ type: "delta", kind: "text", text: "" });
    expect(await store.usage.underWay({ project, id: "idle" })).toBe(322);
    expect(await store.usage.underWay({ project, id: "b" })).toBe(21);
    await b({ type: "spend", usage: usage(300) });
    expect(await store.usage.underWay({ project, id: "idle" })).toBe(21);
  });

  test("any text comes back whole, and tokens add up for the run and the day", async () => {
    const { store } = await open();
    const emit = await addRun(store, "a");
    const parts = [{ type: "text", text: "nul \0, half \ud83d, whole \u{1f600}" }];
    const usage = { input: 3_000_000_000, cached: 1, output: 2, thought: 0 };
    for (let count = 0; count < 2; count++) await emit({ type: "reply", parts, usage });
    expect((await store.events.conversation("a")).at(-1).parts).toEqual(parts);
    expect((await store.interactions.find(project, "a")).tokens).toBe(6_000_000_002);
    expect(await store.usage.today(project)).toBe(6_000_000_002);
  });

  test("pages hold each row once, though all are of one age, and a search takes wildcards as text", async () => {
    const { store } = await open();
    const ids = ["a", "B", "_c", "d%", "E!", "-f", "g"];
    for (const id of ids) await addRun(store, id);
    const seen = [];
    let page;
    do {
      page = await store.interactions.list(project, { page_size: 2, page_token: page?.next_page_token });
      seen.push(...page.items.map(({ id }) => id));
    } while (page.next_page_token);
    expect(seen.sort()).toEqual(ids.sort());
    for (const [search, id] of [
      ["%", "d%"],
      ["_", "_c"],
      ["e!", "E!"],
    ]) {
      expect((await store.interactions.list(project, { page_size: 9, search })).items).toMatchObject([{ id }]);
    }
  });

  test("a run's follow-ups are listed, and theirs are not", async () => {
    const { store } = await open();
    for (const [id, parent] of [["a"], ["b", "a"], ["c", "b"], ["d"]]) await addRun(store, id, parent);
    const { items } = await store.interactions.list(project, { page_size: 9, previous_interaction_id: "a" });
    expect(items).toMatchObject([{ id: "b" }]);
  });

  test("of two writers of one version, one wins", async () => {
    const { store } = await open();
    const first = await store.agents.insert(project, "a", { name: "first" });
    const tries = await Promise.allSettled(
      ["x", "y"].map((name) => store.agents.supersede(project, "a", first, { name })),
    );
    expect(tries.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    expect((await store.agents.history(project, "a")).map(({ version }) => version)).toEqual([2, 1]);
  });
}
