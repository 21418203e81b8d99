import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { tarOf } from "../../../test/support/tar-archive.ts";
import { BerthError } from "../../protocol/errors.ts";
import { sortByPath } from "../content-hash.ts";
import { buildArtifact } from "./artifact.ts";
import { readArchive } from "./read-archive.ts";
import { digestOf } from "./repository.ts";
import { writeArchive } from "./write-archive.ts";

const file = (path, text = "", executable = false) => ({ path, content: Buffer.from(text), executable });
const LONG = `${"deep/".repeat(30)}${"ü".repeat(100)}.md`;
const FILES = [file("SKILL.md", "Steps."), file("bin/tool", "binary", true), file(LONG, "far")];

test("the bytes of an artifact never change, since versions that were published must compare equal", () => {
  const { layer, manifest } = buildArtifact({ kind: "skill", name: "a", version: "1.0.0", files: FILES.toReversed() });
  expect([digestOf(layer), digestOf(manifest)]).toMatchInlineSnapshot(`
    [
      "sha256:8726e03b0e9ad8507d8e8c2145fa633a7875b4091dffa6e8a7055c28152aa3fd",
      "sha256:87254238938638ca34c426d4b71baa6c3a92f083cc2608e26f0073d5fe363d97",
    ]
  `);
});

test("the system's tar reads it", () => {
  const listing = execFileSync("tar", ["-tv", "--quoting-style=literal"], { input: writeArchive(FILES) }).toString();
  expect(listing).toMatch(/-rwxr-xr-x 0\/0 .* bin\/tool/);
  expect(listing).toContain(LONG);
});

test("any files come back as they went in", () => {
  const name = fc.string({ unit: fc.constantFrom(..."aB =é雪😀"), minLength: 1, maxLength: 240, size: "max" });
  const files = fc.array(fc.tuple(name, fc.stringMatching(/^[a-z]{0,600}$/, { size: "max" }), fc.boolean()));
  const holds = (parts) => {
    const given = parts.map(([path, ...rest], index) => file(`${index}/${path}`, ...rest));
    expect(readArchive(writeArchive(given))).toEqual(sortByPath(given));
  };
  fc.assert(fc.property(files, holds), { seed: 6 });
});

test("damage gives files or a refusal, never another error", () => {
  const archive = writeArchive(FILES);
  const place = fc.nat(archive.length - 1);
  const holds = (at, byte, end) => {
    try {
      expect(
        readArchive(
          Buffer.from(archive)
            .fill(byte, at, at + 1)
            .subarray(0, end),
        ),
      ).toBeInstanceOf(Array);
    } catch (error) {
      expect(error).toBeInstanceOf(BerthError);
    }
  };
  fc.assert(fc.property(place, fc.nat(255), place, holds), { seed: 6, numRuns: 500 });
});

test.each([
  ["a parent path", tarOf([{ path: "../x" }]), /leaves the package/],
  ["an absolute path", tarOf([{ path: "/x" }]), /is absolute/],
  ["a symbolic link", tarOf([{ path: "x", type: "SymbolicLink", linkpath: ".." }]), /"x" is a link/],
  ["a hard link", tarOf([{ path: "x", type: "Link", linkpath: "y" }]), /"x" is a link/],
  ["a pipe", tarOf([{ path: "x", type: "FIFO" }]), /not a regular file/],
  ["one path twice", tarOf([{ path: "x" }, { path: "x" }]), /twice/],
  ["a size that it lacks", tarOf([{ path: "x", size: 2 ** 32 }]), /cut short/],
  ["a pax size", tarOf([{ path: "p", type: "ExtendedHeader", content: "10 size=9\n" }]), /extended headers/],
  ["gzip", gzipSync(writeArchive(FILES)), /compressed/],
  ["too many files", tarOf(Array.from({ length: 10_001 }, (_, index) => ({ path: `${index}` }))), /10000 files/],
  ["no end", writeArchive(FILES).subarray(0, -1024), /cut short/],
])("refuses %s", (_, archive, message) => {
  expect(() => readArchive(archive)).toThrow(message);
});
