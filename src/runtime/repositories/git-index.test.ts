import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fileTree } from "../../../test/support/file-tree.ts";
import { sh } from "../../../test/support/repository.ts";
import { pathsInIndex } from "./git-index.ts";

const name = fc.oneof(fc.stringMatching(/^[ab é]{1,9}$/), fc.constant("long".repeat(50)));
const path = fc
  .array(name, { maxLength: 3 })
  .chain((folders) => name.map((file) => [...folders, `${file}.f`].join("/")));

test.each([
  [2, "sha1", 20],
  [3, "sha1", 20],
  [4, "sha256", 32],
])(
  "an index of version %i with %s has the paths that git lists, and a damaged one throws nothing",
  (version, hash, idBytes) => {
    const root = fileTree(
      Object.fromEntries(fc.sample(path, { seed: version, numRuns: 60 }).map((each) => [each, ""])),
    );
    const flagged = version > 2 ? "touch b.new; git add -N b.new;" : "";
    sh(root, `git init -q --object-format=${hash}; git add -A; ${flagged} git update-index --index-version ${version}`);
    const index = readFileSync(join(root, ".git/index"));
    const paths = [...pathsInIndex(index, idBytes)].map((each) => Buffer.from(each, "latin1").toString());
    expect(`${paths.join("\0")}\0`.trim()).toBe(sh(root, "git ls-files -z"));

    const damage = fc.tuple(fc.nat(index.length), fc.nat(index.length - 1), fc.nat(255));
    for (const [length, at, byte] of fc.sample(damage, { seed: 1, numRuns: 200 })) {
      expect(
        pathsInIndex(
          Buffer.from(index)
            .fill(byte, at, at + 1)
            .subarray(0, length),
          idBytes,
        ).size,
      ).toBeLessThan(200);
    }
  },
);
