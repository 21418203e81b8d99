import { expect, onTestFinished, test } from "vitest";
import { runOn, testDisks } from "../../../test/support/sandbox.ts";
import { Sealer } from "../../store/sealer.ts";
import { SourceCacheStore } from "../../store/source-cache-store.ts";
import { DEFAULT_PROJECT as project } from "../../store/tables.ts";
import { LayerCache } from "./layer-cache.ts";

async function setUp(limits = {}) {
  const { disks, db: database, dispose } = await testDisks();
  onTestFinished(dispose);
  const store = new SourceCacheStore(database, new Sealer("test"));
  const cache = new LayerCache(store, disks, { layers: 100, bytes: 1000, ...limits });
  const built = [];
  const obtain = (content, work = async (_disk) => {}) =>
    cache.withScratch(project, async (scratch) => {
      const layer = await cache.obtain({ project, content, access: "" }, scratch, async () => {
        built.push(content);
        const disk = await scratch.create();
        await runOn(disks, disk, `echo ${content} > /file`);
        return { disk, bytes: 10, agentFiles: [] };
      });
      return work(layer.disk);
    });
  return {
    disks,
    database,
    store,
    built,
    obtain,
    names: async () => (await disks.options.store.disks.all()).map(({ name }) => name),
  };
}

test.each([{ layers: 2 }, { bytes: 25 }])("drops the least recently used layer beyond %j", async (limits) => {
  const { obtain, built, names } = await setUp(limits);
  for (const content of "abacab") await obtain(content);
  expect(built.join("")).toBe("abcb");
  expect(await names()).toHaveLength(2);
});

test("a request keeps its layer when the cache drops it", async () => {
  const { disks, obtain, built } = await setUp({ layers: 1 });
  await obtain("a");
  const read = await obtain("a", (disk) => obtain("b").then(() => runOn(disks, disk, "cat /file")));
  expect(read).toBe("a");
  await obtain("a");
  expect(built.join("")).toBe("aba");
});

test("builds a layer again when another process has just removed its disk", async () => {
  const { disks, obtain, built, names } = await setUp();
  await obtain("a");
  await disks.remove((await names())[0]);
  expect(await obtain("a", (disk) => runOn(disks, disk, "cat /file"))).toBe("a");
  expect(built).toHaveLength(2);
});

test("removes the disks that a killed process left, but not those of a request under way", async () => {
  const { disks, database, store, obtain, names } = await setUp();
  for (const disk of ["left", "busy"]) await store.reserve(project, disk).then(() => disks.create(disk));
  await database.updateTable("source_cache").set({ used_at: 0 }).where("disk", "=", "left").execute();
  await obtain("a");
  expect((await names()).sort()).toEqual(["busy", expect.stringMatching(/^source-/)]);
});
