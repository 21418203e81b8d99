import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cappedRows } from "./manual.ts";

test("each section of the manual that has a capped limit has a file here", () => {
  const sources = readdirSync(import.meta.dirname)
    .filter((name) => name.endsWith(".test.ts"))
    .map((name) => readFileSync(join(import.meta.dirname, name), "utf8"));
  const tested = [...sources.join("").matchAll(/= section\("(.+)"\);/g)].map(([, name]) => name);
  expect(new Set(tested)).toEqual(new Set(cappedRows().map((row) => row.section)));
});
