import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { contentHash } from "./content-hash.ts";
import { transact } from "./transaction.ts";
import { writePackage } from "./write-package.ts";

const file = (path, text = "", executable = false) => ({ path, content: Buffer.from(text), executable });

test.each([
  [["../x"], "leaves"],
  [["/x"], "absolute"],
  [["a\\..\\x"], "backslash"],
  [["a/.GIT/config"], "git's own"],
  [["a", "a"], "twice"],
  [["a", "a/b"], "twice"],
  [["A/x", "a/y"], "letter case"],
  [Array.from({ length: 10_001 }, (_, index) => `f${index}`), "over the limit"],
])("refusal %# leaves the folder as it was", async (paths, cause) => {
  const root = fileTree({ "skill/old": "old" });
  await expect(
    writePackage(
      join(root, "skill"),
      paths.map((path) => file(path)),
    ),
  ).rejects.toThrow(cause);
  expect(readdirSync(root, { recursive: true })).toEqual(["skill", "skill/old"]);
});

test("replaces a folder, and keeps the execute bit", async () => {
  const root = fileTree({ "skill/old": "old" });
  await writePackage(join(root, "skill"), [file("bin/tool", "x", true)]);
  expect(readdirSync(root, { recursive: true })).toEqual(["skill", "skill/bin", "skill/bin/tool"]);
  expect(statSync(join(root, "skill/bin/tool")).mode & 0o100).toBe(0o100);
});

test("a replacement that fails undoes those before it", () => {
  const root = fileTree({ a: "old", b: "a file" });
  const make = (staged) => writeFileSync(staged, "new");
  const replacements = ["a", "new/c", "b/inside"].map((path) => ({ path: join(root, path), make }));
  expect(() => transact(root, replacements)).toThrow("Nothing was changed");
  expect(readdirSync(root)).toEqual(["a", "b"]);
  expect(readFileSync(join(root, "a"), "utf8")).toBe("old");
});

test("the hash ignores order, and covers paths, bytes and the execute bit", () => {
  const [a, b] = [file("a", "1"), file("b", "2")];
  expect(contentHash([a, b])).toBe(contentHash([b, a]));
  const others = [[a, b], [a], [a, file("c", "2")], [a, file("b", "3")], [a, file("b", "2", true)]];
  expect(new Set(others.map(contentHash)).size).toBe(others.length);
});
