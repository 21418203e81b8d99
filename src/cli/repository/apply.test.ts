import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileTree } from "../../../test/support/file-tree.ts";
import { sh } from "../../../test/support/repository.ts";
import { pathOfText } from "../../protocol/file-state.ts";
import { applyEdits } from "./apply.ts";

const version = (path, type, text, mode = 0o644) => ({
  path: pathOfText(path),
  entry: { type, mode },
  content: () => [Buffer.from(text)],
});
const file = (path, text = "new", mode?) => version(path, "file", text, mode);
const link = (path, target) => version(path, "link", target);

function tree() {
  const home = fileTree({
    "app/a": "old",
    "app/.git/config": "",
    "app/dir/own": "",
    "app/bin": "\0user",
    "outside/file": "old",
  });
  sh(home, "ln -s ../outside app/out; ln -s .git app/meta; chmod 600 app/a");
  const look = () => sh(home, "find . -printf '%p %y %m %l\\n' -type f -exec cat -v {} +");
  return { root: join(home, "app"), look };
}

test.each([
  ...["../x", "/x", "dir/../../x", "dir//x", "./x"].map((path) => [path, [{ to: file(path) }], /leads out/]),
  ...[".git/x", ".GIT/x", "dir/.Git", ".g\u200cit/x", ".git. /x", "GIT~1/x", "a\\.git\\x"].map((path) => [
    path,
    [{ to: file(path) }],
    /into \.git/,
  ]),
  ...["/etc", "..", "../outside", ".git/hooks", "out/file", "meta", "dir/../.."].map((to) => [
    `a link to ${to}`,
    [{ to: link("l", to) }],
    /link that leads out/,
  ]),
  ["a link through a new one", [{ to: link("dir/up", "..") }, { to: link("l", "dir/up/..") }], /link that leads out/],
  ["a file below the user's link", [{ to: file("out/x") }], /folders is a link/],
  ["a change through the user's link", [{ from: file("out/file", "old"), to: file("out/file") }], /you deleted it/],
  ["a file below a new link", [{ to: link("l", "dir") }, { to: file("l/x") }], /folders is a link/],
  ["a link and a folder in two cases", [{ to: link("L", "dir") }, { to: file("l/x") }], /another letter case/],
  ["a rename out of the tree", [{ from: file("a", "old"), to: file("../x", "old") }], /leads out/],
  ["a file over one that was never supplied", [{ to: file("a") }], /another file/],
  ["a file over a folder", [{ to: file("dir") }], /a folder there/],
  ["the deletion of a changed file", [{ from: file("a", "older") }], /you changed it/],
  ["a binary file that both changed", [{ from: file("bin", "\0base"), to: file("bin", "\0agent") }], /both changed it/],
])("%s leaves everything as it was", async (_, edits, reason) => {
  const { root, look } = tree();
  const before = look();
  const conflicts = await applyEdits(root, [{ to: file("harmless") }, ...edits]);
  expect(conflicts.map(({ reason }) => reason).join()).toMatch(reason);
  expect(look()).toBe(before);
});

test("a failure midway is taken back", async () => {
  const { root, look } = tree();
  const before = look();
  const edits = [
    { from: file("a", "old"), to: file("a") },
    { from: file("dir/own", "") },
    { to: file(`new/${"x".repeat(300)}`) },
  ];
  await expect(applyEdits(root, edits)).rejects.toThrow("Nothing was applied");
  expect(look()).toBe(before);
});

test("a private file stays private, and a deletion never goes through a link", async () => {
  const { root } = tree();
  expect(
    await applyEdits(root, [
      { from: file("a", "old"), to: file("a", "new", 0o755) },
      { from: file("out/file", "old") },
    ]),
  ).toEqual([]);
  expect([fs.statSync(join(root, "a")).mode & 0o777, fs.existsSync(join(root, "out/file"))]).toEqual([0o700, true]);
});
