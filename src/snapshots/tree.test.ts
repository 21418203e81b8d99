import fc from "fast-check";
import { expect, test } from "vitest";
import { byPath, differences, EMPTY, EMPTY_PAGE, entries, find, totalsOfPage, update } from "./tree.ts";

function memory() {
  const pages = new Map([[EMPTY, EMPTY_PAGE]]);
  const counts = { loads: 0 };
  const load = async (id) => {
    counts.loads++;
    return pages.get(id);
  };
  const add = (page) => String(pages.set(String(pages.size), page).size - 1);
  return { pages, counts, load, edit: (tree, edits) => update(load, add, tree, [...new Map(edits)].sort(byPath)) };
}

const file = (version, chunks = 1) => ({
  ...{ type: "file", mode: 0o644, uid: 0, gid: 0, mtimeMs: 0, size: chunks },
  chunks: Array(chunks).fill([`hash${version}`, 1, "object", 0]),
});

async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** A run of neighbouring paths, so that whole pages come and go. */
const run = fc
  .record({ start: fc.nat(1500), count: fc.nat(700), version: fc.nat(2), chunks: fc.constantFrom(1, 1, 1, 9, 200) })
  .map(({ start, count, version, chunks }) =>
    Array.from({ length: count }, (_, at) => [
      `/${start + at}`,
      version ? file(version, at % 50 ? 1 : chunks) : undefined,
    ]),
  );

test("after any edits, every version reads and compares like a plain map", async () => {
  const property = fc.asyncProperty(fc.array(run, { maxLength: 6 }), fc.nat(2000), async (batches, probe) => {
    const { load, edit } = memory();
    const versions = [{ tree: EMPTY, map: new Map() }];
    for (const edits of batches) {
      const { tree, map } = versions.at(-1);
      versions.push({
        tree: await edit(tree, edits),
        map: new Map([...new Map([...map, ...edits])].filter(([, e]) => e)),
      });
    }
    const last = versions.at(-1);
    const path = `/${probe}`;
    for (const { tree, map } of versions) {
      const paths = [...map.keys()].sort();
      expect((await all(entries(load, tree, path))).map(([each]) => each)).toEqual(
        paths.filter((each) => each >= path),
      );
      expect(await find(load, tree, path)).toBe(map.get(path));
      expect(totalsOfPage(await load(tree)).files).toBe(map.size);
      const differs = (each) => JSON.stringify(map.get(each)) !== JSON.stringify(last.map.get(each));
      const expected = [...new Set([...paths, ...last.map.keys()])].sort().filter(differs);
      const found = await all(differences(load, tree, last.tree));
      expect(found.map(([each]) => each)).toEqual(expected);
      expect(found.every(([each, from, to]) => from === map.get(each) && to === last.map.get(each))).toBe(true);
    }
  });
  await fc.assert(property, { seed: 14, numRuns: 30 });
});

test("one change to 50,000 entries copies a few pages, and a comparison reads a few", async () => {
  const { pages, counts, load, edit } = memory();
  const before = await edit(
    EMPTY,
    Array.from({ length: 50_000 }, (_, at) => [`/${at}`, file(1)]),
  );
  const count = pages.size;
  const after = await edit(before, [["/777", file(2)]]);
  expect(pages.size - count).toBe(4);
  counts.loads = 0;
  expect(await all(differences(load, before, after))).toHaveLength(1);
  expect(counts.loads).toBe(8);
});
