import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fileTree } from "../../../test/support/file-tree.ts";
import { hunks } from "./hunks.ts";

const diff = (before, after) => Buffer.concat(hunks(Buffer.from(before), Buffer.from(after))).toString();
const text = fc
  .array(fc.constantFrom("a\n", "a\n", "b\n", "\n", "c", "\r\n"), { maxLength: 14 })
  .map((all) => all.join(""));

test("git applies the hunks of any two texts, whatever they have in common", () => {
  const pairs = fc
    .sample(fc.array(text, { minLength: 7, maxLength: 7 }), { seed: 1, numRuns: 400 })
    .map(([head, a, b, middle, c, d, tail]) => [head + a + middle + c + tail, head + b + middle + d + tail])
    .filter(([before, after]) => before !== after);
  const cwd = fileTree(Object.fromEntries(pairs.map(([before], name) => [name, before])));
  const input = pairs.map(
    (pair, name) => `diff --git a/${name} b/${name}\n--- a/${name}\n+++ b/${name}\n${diff(...pair)}`,
  );
  execFileSync("git", ["apply", "--whitespace=nowarn"], { cwd, input: input.join("") });
  expect(pairs.map((_, name) => readFileSync(join(cwd, `${name}`), "utf8"))).toEqual(pairs.map(([, after]) => after));
});

test("one line of a million is shown with its context, and a million changed lines as replaced", () => {
  const half = "x\n".repeat(500_000);
  expect(diff(`${half}old\n${half}`, `${half}new\n${half}`)).toBe(
    "@@ -499998,7 +499998,7 @@\n x\n x\n x\n-old\n+new\n x\n x\n x\n",
  );
  const replaced = `@@ -1,500000 +1,500000 @@\n${"-x\n".repeat(500_000)}${"+\n".repeat(500_000)}`;
  expect(diff(half, "\n".repeat(500_000)) === replaced).toBe(true);
});
