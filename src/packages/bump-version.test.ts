import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { bumpVersion, readVersioned } from "./bump-version.ts";

function bump(files, part = "minor") {
  const root = fileTree(files);
  bumpVersion(readVersioned(root), part);
  return [Object.keys(files)[0], "CHANGELOG.md"].map((name) => readFileSync(join(root, name), "utf8"));
}

test.each([
  ["AGENTS.md", '\uFEFF---\r\nVersion:  "1.10" # ours\r\nname: Use: this\r\n---\r\nHi', '"1.10"', '"1.11.0"'],
  ["AGENTS.md", "# Agent: news-digest v2.3.4\n\nSee v2.3.4.", "digest v2.3.4", "digest v2.4.0"],
  ["AGENTS.md", "Hi\n", "Hi", "---\nversion: 0.1.0\n---\n\nHi"],
  ["AGENTS.md", "---\nImportant: never push\n---\n", "---", "---\nversion: 0.1.0\n---\n\n---"],
  ["SKILL.md", "---\nmetadata:\n    author: me\n    version: '1.0'\n---\nHi", "'1.0'", "'1.1.0'"],
  ["SKILL.md", "---\nname: a\n---\nHi", "name: a\n", "name: a\nmetadata:\n  version: 0.1.0\n"],
])("%s, case %#, changes in one place", (name, text, old, next) => {
  expect(bump({ [name]: text })[0]).toBe(text.replace(old, next));
});

test.each([
  [undefined, "# Changelog\n\n## 2.0.0\n"],
  ["# Log\r\n\r\n## 1.2.3\r\n- a\r\n", "# Log\r\n\r\n## 2.0.0\r\n\r\n## 1.2.3\r\n- a\r\n"],
  ["# Log\n\n## [Unreleased]\n- b\n", "# Log\n\n## 2.0.0\n- b\n"],
])("changelog %# gets its entry", (log, expected) => {
  const files = { "AGENTS.md": "---\nversion: 1.2.3\n---\n", ...(log && { "CHANGELOG.md": log }) };
  expect(bump(files, "major")[1]).toBe(expected);
});

test("a version that is no number is left to its author", () => {
  expect(() => bump({ "AGENTS.md": "---\nversion: spring\n---\n" })).toThrow("not like 1.2.3");
});
