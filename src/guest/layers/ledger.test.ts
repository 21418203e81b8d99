import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { applyLayer } from "./apply-layer.ts";
import { bytesOf } from "./format.ts";
import { Ledger } from "./ledger.ts";
import { writeLayer } from "./write-layer.ts";

const PATHS = ["/a", "/a/a", "/a/b", "/a/a/\xe9", "/b", "/b/a", "/usr/lib", "/usr/lib/a", "/usr/lib/b", "/usr/lib/b/a"];
const EDITS = {
  write: (at, _, text) => fs.writeFileSync(at, text),
  folder: (at) => fs.mkdirSync(at, { recursive: true }),
  remove: (at) => (fs.lstatSync(at).isDirectory() ? fs.rmSync(at, { recursive: true }) : fs.unlinkSync(at)),
  move: (at, other) => fs.renameSync(at, other),
  hardLink: (at, other) => fs.statSync(at).isFile() && !fs.lstatSync(at).isSymbolicLink() && fs.linkSync(at, other),
  link: (at) => fs.symlinkSync("b", at),
  mode: (at) => fs.chmodSync(at, 0o1751),
};

const path = fc.constantFrom(...PATHS);
const edit = fc.tuple(fc.constantFrom(...Object.keys(EDITS)), path, path, fc.constantFrom("", "x", "y"));
const turn = fc.record({
  edits: fc.array(edit, { maxLength: 8, size: "max" }),
  kept: fc.nat(5),
  ending: fc.constantFrom("quick", "full", "failure", "restart"),
});

function home() {
  const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "berth-layers-")));
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

/** A container's first moments: the image, then the layers. */
async function start(folder, layers) {
  const root = fs.mkdtempSync(`${folder}/`);
  for (const name of ["a/a", "usr/lib/b"]) fs.mkdirSync(join(root, name), { recursive: true });
  for (const name of ["a/b", "usr/lib/a", "usr/lib/b/a"]) fs.writeFileSync(join(root, name), "i");
  const ledger = new Ledger(root, new Set());
  for (const { bytes } of layers)
    await applyLayer(ledger, {}, Readable.from([bytes.subarray(0, 7), bytes.subarray(7)]));
  await ledger.begin();
  return ledger;
}

function tree(location) {
  const at = bytesOf(location);
  const stats = fs.lstatSync(at);
  if (stats.isSymbolicLink()) return fs.readlinkSync(at);
  if (stats.isFile()) return [stats.mode, fs.readFileSync(at, "utf8")];
  return [
    stats.mode,
    ...fs
      .readdirSync(at, "latin1")
      .sort()
      .map((name) => [name, tree(`${location}/${name}`)]),
  ];
}

test("layers rebuild the files after any edits, merges, failed saves and restarts", async () => {
  const folder = home();
  const property = fc.asyncProperty(fc.array(turn, { maxLength: 8, size: "max" }), async (turns) => {
    let layers = [];
    let ledger = await start(folder, layers);
    for (const { edits, kept, ending } of [...turns, { edits: [], kept: 99, ending: "restart" }]) {
      for (const [name, at, other, text] of edits) {
        try {
          EDITS[name](bytesOf(ledger.root + at), bytesOf(ledger.root + other), text);
        } catch {
          // It does not fit what is there.
        }
      }
      const generation = (layers.at(-1)?.generation ?? 0) + 1;
      const { isChanged } = await ledger.scan(generation, ending === "quick");
      if (isChanged && ending !== "failure") {
        layers = layers.slice(0, kept);
        layers.push({ generation, bytes: Buffer.concat([...writeLayer(ledger, layers.at(-1)?.generation ?? 0)]) });
      }
      if (ending !== "restart") continue;
      const before = tree(ledger.root);
      ledger = await start(folder, layers);
      expect(tree(ledger.root)).toEqual(before);
      expect((await ledger.scan(generation + 1, false)).isChanged).toBe(false);
    }
  });
  await fc.assert(property, { seed: 9, numRuns: 60 });
});

test("a quick scan misses only an edit in place under /usr", async () => {
  const ledger = await start(home(), []);
  fs.appendFileSync(`${ledger.root}/usr/lib/a`, "edited");
  fs.appendFileSync(`${ledger.root}/a/b`, "edited");
  fs.writeFileSync(`${ledger.root}/usr/lib/b/new`, "");
  const written = () => ledger.since(0).written.map(([path]) => path);
  await ledger.scan(1, true);
  expect(written()).toEqual(["/a", "/a/b", "/usr", "/usr/lib", "/usr/lib/b", "/usr/lib/b/new"]);
  await ledger.scan(2, false);
  expect(written()).toContain("/usr/lib/a");
});

test("files whose folder was away while a layer was written are in the next one", async () => {
  const folder = home();
  const ledger = await start(folder, []);
  const [here, away] = [`${ledger.root}/a`, `${ledger.root}/away`];
  fs.writeFileSync(`${here}/a/new`, "content");
  await ledger.scan(1, false);
  fs.renameSync(here, away);
  const first = { bytes: Buffer.concat([...writeLayer(ledger, 0)]) };
  fs.renameSync(away, here);
  await ledger.scan(2, false);
  const second = { bytes: Buffer.concat([...writeLayer(ledger, 1)]) };
  expect(tree((await start(folder, [first, second])).root)).toEqual(tree(ledger.root));
});

test("a layer that is cut short anywhere is refused", async () => {
  const folder = home();
  const ledger = await start(folder, []);
  fs.writeFileSync(`${ledger.root}/file`, "content");
  await ledger.scan(1, false);
  const bytes = Buffer.concat([...writeLayer(ledger, 0)]);
  for (let length = 0; length < bytes.length; length++) {
    await expect(start(folder, [{ bytes: bytes.subarray(0, length) }])).rejects.toThrow("cut short");
  }
});
