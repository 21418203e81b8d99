import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { afterEach, beforeEach, expect, it } from "vitest";
import { type Member, tarOf } from "../../test/support/tar-archive.ts";
import { exportFiles } from "./export-files.ts";

let root: string;
let out: string;
beforeEach(() => {
  root = fs.mkdtempSync(join(tmpdir(), "berth-export-test-"));
  out = join(root, "out");
});
afterEach(() => fs.rmSync(root, { recursive: true }));

function inChunks(bytes: Buffer) {
  return Readable.from(
    Array.from({ length: Math.ceil(bytes.length / 700) }, (_, i) => bytes.subarray(i * 700, (i + 1) * 700)),
  );
}
const run = (members: Member[], overwrite = false) => exportFiles(inChunks(tarOf(members)), out, { overwrite });
const files = (...paths: string[]) => paths.map((path) => ({ path: `./${path}`, content: "new" }));
const read = (path: string) => fs.readFileSync(join(out, path), "utf8");

it("writes regular files only, at their path from the root, without special mode bits", async () => {
  const result = await run([
    { path: ".", type: "Directory" },
    { path: "./empty" },
    { path: "./workspace/run.sh", content: "x".repeat(5000), mode: 0o6777 },
    { path: "./link", type: "SymbolicLink", linkpath: "empty" },
    { path: "./hard", type: "Link", linkpath: "./empty" },
    { path: "./fifo", type: "FIFO" },
  ]);
  expect(result).toEqual({ written: ["empty", "workspace/run.sh"], kept: [] });
  expect(fs.readdirSync(out).sort()).toEqual(["empty", "workspace"]);
  expect(read("workspace/run.sh")).toHaveLength(5000);
  expect(fs.statSync(join(out, "workspace/run.sh")).mode & 0o7122).toBe(0o100);
});

it("leaves out packages, caches, virtualenvs and git's own files", async () => {
  const work = [
    "root/report.md",
    "tmp/report.csv",
    "workspace/tmp/a",
    "workspace/.gitignore",
    "app/main.py",
    "workspace/bin/tool",
  ];
  const rest = [
    ...["usr/local/lib/a", "var/a", "etc/a", "run/a", "tmp/berth-output/a.stdout", "root/.npm/a", "root/.bash_history"],
    ...["a/node_modules/b", "a/site-packages/b", "a/__pycache__/b", "a/.git/hooks/pre-commit", ".GIT/config", "a/.git"],
    ...["any-name/bin/activate", "any-name/pyvenv.cfg", "app/bin/pip", "app/pyvenv.cfg"],
  ];
  expect(await run(files(...rest, ...work))).toEqual({ written: work, kept: [] });
  expect(fs.readdirSync(out).sort()).toEqual(["app", "root", "tmp", "workspace"]);
});

it("overwrites other content only when asked, and reports what it kept back", async () => {
  fs.mkdirSync(out);
  fs.writeFileSync(join(out, "same"), "new");
  fs.writeFileSync(join(out, "other"), "old", { mode: 0o600 });
  const kept = [{ path: "other", reason: expect.stringContaining("other content") }];
  expect(await run(files("same", "other"))).toEqual({ written: ["same"], kept });
  expect(read("other")).toBe("old");
  expect(await run(files("other"), true)).toEqual({ written: ["other"], kept: [] });
  expect([read("other"), fs.statSync(join(out, "other")).mode & 0o777]).toEqual(["new", 0o600]);
});

it("reports a file that cannot be placed, and goes on", async () => {
  const result = await run(files("a", "a/b", "x".repeat(300), "z"));
  expect(result.written).toEqual(["a", "z"]);
  expect(result.kept.map((file) => file.path)).toEqual(["a/b", "x".repeat(300)]);
});

it.each([0, 600, 1024, 1100])("changes nothing when the archive ends after %i bytes", async (length) => {
  const archive = inChunks(tarOf(files("a", "b")).subarray(0, length));
  await expect(exportFiles(archive, out, { overwrite: true })).rejects.toThrow("No files were copied");
  expect(fs.readdirSync(out)).toEqual([]);
});

it("refuses what is not a tar, and a folder that is a file", async () => {
  const junk = inChunks(Buffer.alloc(5000, "junk"));
  await expect(exportFiles(junk, out, { overwrite: true })).rejects.toThrow("No files were copied");
  out = join(root, "file");
  fs.writeFileSync(out, "");
  await expect(run([])).rejects.toThrow("Choose another folder");
});

it("never writes outside the folder, whatever the names and the links already there", async () => {
  const name = fc.constantFrom("a", "é", "..", ".", "", "outside", "secret", "to-folder", "to-file", "hard", "a\\..");
  const path = fc.tuple(fc.constantFrom("", "./", "ROOT/"), fc.array(name, { minLength: 1, maxLength: 4 }));
  const member = fc.record({ path, link: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(fc.array(member, { maxLength: 6 }), fc.boolean(), async (members, overwrite) => {
      // Deep enough that even a broken guard stays in this test's folder.
      const top = fs.mkdtempSync(join(root, "case-"));
      const base = join(top, "1/2/3/4");
      const secret = join(base, "outside/secret");
      out = join(base, "out");
      for (const folder of [out, join(base, "outside")]) fs.mkdirSync(folder, { recursive: true });
      fs.writeFileSync(secret, "secret");
      fs.symlinkSync("../outside", join(out, "to-folder"));
      fs.symlinkSync(secret, join(out, "to-file"));
      fs.linkSync(secret, join(out, "hard"));
      const outside = () => fs.readdirSync(top, { recursive: true }).filter((each) => !each.startsWith("1/2/3/4/out/"));
      const before = outside();

      const { written } = await run(
        members.map(({ path: [start, names], link }) => ({
          path: start.replace("ROOT", base) + (names.join("/").replace(/^\/+|\/+$/g, "") || "a"),
          ...(link ? { type: "SymbolicLink", linkpath: join(base, "outside") } : { content: "new" }),
        })),
        overwrite,
      );
      expect([outside(), fs.readFileSync(secret, "utf8")]).toEqual([before, "secret"]);
      for (const file of written) expect(read(file)).toBe("new");
    }),
    { seed: 1, numRuns: 200 },
  );
});
