import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, beforeAll, expect, it } from "vitest";
import { download } from "../../../../test/support/open-disks.ts";
import { runOn, testDisks } from "../../../../test/support/sandbox.ts";

let made;
beforeAll(async () => {
  made = await testDisks();
  await made.disks.create("a");
  await runOn(made.disks, "a", "ls -A / >/run/base");
});
afterAll(() => made.dispose());

// Debian 12's Python is too old to have the filter. So that the tests run there, its rules are also spelled out.
const EXTRACT = `
import json, os, sys, tarfile
root = os.path.realpath(sys.argv[1])
tar = tarfile.open(fileobj=sys.stdin.buffer, mode="r|")
options = {"filter": "data"} if hasattr(tarfile, "data_filter") else {}
inside = lambda *path: os.path.commonpath([root, os.path.realpath(os.path.join(root, *path))]) == root
for m in tar:
    assert (m.isfile() or m.isdir() or m.issym()) and inside(m.name), m.name
    assert not m.issym() or not os.path.isabs(m.linkname) and inside(os.path.dirname(m.name), m.linkname), m.name
    tar.extract(m, root, **options)
for m in tar.getmembers():
    assert inside(m.name), m.name
    assert (m.uid, m.gid, m.uname) == (0, 0, "root"), m.name
describe = lambda m: "-> " + m.linkname if m.issym() else "folder" if m.isdir() else f"{m.mode:o} {m.size}"
print(json.dumps({m.name: describe(m) for m in tar.getmembers()}))
`;

// Past any version manager's shim, which is slow to start.
const python = execFileSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).trim();

/** Makes a disk's files with a script, and returns its snapshot's members once Python has extracted them. */
async function snapshotOf(script: string): Promise<Record<string, string>> {
  await runOn(made.disks, "a", `for name in *; do grep -qxFe "$name" /run/base || rm -r -- "$name"; done\n${script}`);
  const input = await buffer(await download(made.disks, "a"));
  const folder = mkdtempSync(join(tmpdir(), "berth-snapshot-test-"));
  try {
    return JSON.parse(execFileSync(python, ["-c", EXTRACT, folder], { input, encoding: "utf8" }));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

it("holds files and folders, with hard links as files and nothing special", async () => {
  const script = `mkdir a; echo hi >a/b.py; ln a/b.py hard; touch -d @-5 tool; chmod 6755 tool; mkfifo fifo
    python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'`;
  expect(await snapshotOf(script)).toEqual({
    ".": "folder",
    "./a": "folder",
    "./a/b.py": "644 3",
    "./hard": "644 3",
    "./tool": "755 0",
  });
});

it("keeps names of any length and bytes", async () => {
  const [folder, file] = ["d".repeat(90), "é".repeat(120)];
  const members = await snapshotOf(`mkdir ${folder}; touch ${folder}/{${file},${folder}} $'a\\nb' $'caf\\xe9' @x
    ln -s /${folder}/${file} link`);
  const names = ["", "/@x", "/a\nb", "/caf%E9", `/${folder}`, `/${folder}/${folder}`, `/${folder}/${file}`, "/link"];
  expect(Object.keys(members)).toEqual(names.map((name) => `.${name}`));
  expect(members["./link"]).toBe(`-> ${folder}/${file}`);
});

it("keeps only the links that stay inside, and makes them relative", async () => {
  const members = await snapshotOf(`mkdir -p a/b; touch a/file; cd a/b
    ln -s /a/file absolute; ln -s ../file relative; ln -s later dangling; ln -s / top; ln -s top/a/../a/file winding
    ln -s /usr/bin/env base; ln -s base via-base; ln -s ../../.. above; ln -s top/.. via-top
    ln -s loop loop; ln -s ../file/x below-file`);
  expect(Object.fromEntries(Object.entries(members).filter(([, kind]) => kind.startsWith("->")))).toEqual({
    "./a/b/absolute": "-> ../file",
    "./a/b/relative": "-> ../file",
    "./a/b/dangling": "-> later",
    "./a/b/top": "-> ../..",
    "./a/b/winding": "-> ../file",
  });
});

it("is accepted by Python's data filter, whatever the links", async () => {
  const target = fc
    .tuple(
      fc.constantFrom("", "", "/"),
      fc.array(fc.constantFrom("..", "..", ".", "d", "f", "a", "z"), { minLength: 1, maxLength: 4 }),
    )
    .map(([start, names]) => start + names.join("/"));
  const places = ["a", "z", "d/a", "d/z", "d/d/a", "d/d/z"];
  let links = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(target, { minLength: 6, maxLength: 6 }), async (targets) => {
      const script = places.map((place, index) => `ln -s ${targets[index]} ${place}`).join("\n");
      const members = await snapshotOf(`mkdir -p d/d; touch f d/f\n${script}`);
      links += Object.values(members).filter((kind) => kind.startsWith("->")).length;
    }),
    { seed: 1, numRuns: 60 },
  );
  expect(links).toBeGreaterThan(50);
});
