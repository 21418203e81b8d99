import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { imageArchive } from "../../../../../test/support/images.ts";
import { type Member, tarOf } from "../../../../../test/support/tar-archive.ts";
import { unpackImage } from "./image-unpack.ts";

const file = (path, content = "", mode = 0o644): Member => ({ path, content, mode });
const folder = (path, mode = 0o755): Member => ({ path, type: "Directory", mode });
const symlink = (path, linkpath): Member => ({ path, type: "SymbolicLink", linkpath });
const hardLink = (path, linkpath): Member => ({ path, type: "Link", linkpath });

function scratch() {
  const path = fs.mkdtempSync(join(tmpdir(), "berth-image-"));
  onTestFinished(() => fs.rmSync(path, { recursive: true }));
  return path;
}

function saved(bytes) {
  const path = join(scratch(), "image");
  fs.writeFileSync(path, bytes);
  return path;
}

async function archiveOf(layers: Buffer[], config?) {
  const path = await imageArchive(undefined, "localhost/test:1", { layers, config });
  onTestFinished(() => fs.rmSync(path));
  return path;
}

async function layoutOf(layers = [tarOf([file("a", "right")])]) {
  const path = scratch();
  execFileSync("tar", ["-xf", await archiveOf(layers), "-C", path]);
  const read = (name) => JSON.parse(fs.readFileSync(join(path, name), "utf8"));
  const write = (name, value) => fs.writeFileSync(join(path, name), JSON.stringify(value));
  const addBlob = (value) => {
    const hex = createHash("sha256").update(JSON.stringify(value)).digest("hex");
    write(`blobs/sha256/${hex}`, value);
    return { digest: `sha256:${hex}` };
  };
  const [docker] = read("manifest.json");
  return { path, read, write, addBlob, docker, manifest: read("index.json").manifests[0] };
}

const list = (root, format = "%P") =>
  execFileSync("find", [root, "-mindepth", "1", "-printf", `${format}\n`], { encoding: "utf8" })
    .split("\n")
    .filter(Boolean)
    .sort();

async function unpacked(source) {
  const root = join(scratch(), "root");
  const variables = await unpackImage(source, root);
  return { root, variables, read: (name) => fs.readFileSync(join(root, name), "utf8") };
}

describe("layers", () => {
  test("a whiteout or an opaque mark hides what lower layers have, wherever in its layer it comes", async () => {
    const lower = ["gone", "tree/a", "opaque/old", "opaque/sub/old", "again", "kept"].map((path) => file(path));
    const upper = [
      "opaque/sub/new",
      "opaque/.wh..wh..opq",
      "opaque/late",
      "again",
      ".wh.again",
      ".wh.gone",
      ".wh.tree",
    ];
    const { root } = await unpacked(await archiveOf([tarOf(lower), gzipSync(tarOf(upper.map((path) => file(path))))]));
    expect(list(root)).toEqual(["again", "kept", "opaque", "opaque/late", "opaque/sub", "opaque/sub/new"]);
  });

  test("a whiteout may have a link target, as Docker writes all but the first, and a long name", async () => {
    const long = "n".repeat(150);
    const upper = [{ ...file(`.wh.${long}`), linkpath: "first" }, file("next")];
    const { root } = await unpacked(await archiveOf([tarOf([file(long)]), tarOf(upper)]));
    expect(list(root)).toEqual(["next"]);
  });

  test("a member replaces one of any type, and links reach into lower layers", async () => {
    const lower = [
      file("a/x"),
      file("b"),
      file("usr/bin/c", "c"),
      hardLink("d", "usr/bin/c"),
      symlink("bin", "/usr/bin"),
    ];
    const upper = [file("a", "a"), folder("b"), file("d", "d"), hardLink("bin/e", "bin/c")];
    const { root, read } = await unpacked(await archiveOf([tarOf(lower), tarOf(upper)]));
    expect(["a", "usr/bin/c", "d", "usr/bin/e"].map(read)).toEqual(["a", "c", "d", "c"]);
    expect(list(root, "%P %y")).toContain("b d");
  });

  test("set-uid bits, devices and pipes are left out", async () => {
    const members: Member[] = [
      ...[file("su", "", 0o6755), folder("tmp", 0o3777), folder("closed", 0), file("closed/a")],
      ...(["CharacterDevice", "BlockDevice", "FIFO"] as const).map((type) => ({ path: type, type })),
    ];
    const { root } = await unpacked(saved(tarOf(members)));
    expect(list(root, "%P %m")).toEqual(["closed 700", "closed/a 644", "su 755", "tmp 1777"]);
  });

  test("nothing outside is written, deleted or linked to, whatever the members", async () => {
    const home = scratch();
    const outside = join(home, "outside");
    fs.mkdirSync(outside);
    fs.writeFileSync(join(outside, "a"), "the host's");
    const state = () => list(home, "%P %n %s %m %T@").filter((line) => !line.startsWith("root"));
    const before = state();
    const name = fc.constantFrom("a", "a", "b", "b", "outside", ".wh.a", ".wh..wh..opq", ".wh...", "..");
    const path = fc.array(name, { minLength: 1, maxLength: 2 }).map((names) => names.join("/"));
    const target = fc.oneof(path, fc.constantFrom(outside, `${outside}/a`, "../outside", "../outside/a", ".."));
    const member = fc.oneof(
      path.map((at) => file(at, "x")),
      path.map((at) => folder(at, 0o777)),
      fc.tuple(fc.constantFrom("a", "b"), target).map(([at, to]) => symlink(at, to)),
      fc.tuple(path, target).map(([at, to]) => hardLink(at, to)),
    );
    const source = saved("");
    const property = fc.asyncProperty(fc.array(member, { maxLength: 5 }), async (members) => {
      fs.writeFileSync(source, tarOf(members));
      await unpackImage(source, join(home, "root")).catch(() => {});
      expect(state()).toEqual(before);
      execFileSync("rm", ["-rf", join(home, "root"), join(home, "root.archive")]);
    });
    const examples: [Member[]][] = [file("b/a"), file("b/.wh.a"), file("b/.wh..wh..opq"), hardLink("a", "b/a")].flatMap(
      (last) => [outside, "../outside"].map((to): [Member[]] => [[symlink("b", to), last]]),
    );
    await fc.assert(property, { seed: 1, numRuns: 200, examples });
  });
});

describe("formats", () => {
  test("an archive, gzipped or not, a layout and an old `docker save` give the same", async () => {
    const archive = await archiveOf([tarOf([file("a", "right")])], { Env: ["A=b=c", "EMPTY="] });
    const [layout, old] = [await layoutOf(), await layoutOf()];
    fs.rmSync(join(layout.path, "manifest.json"));
    fs.rmSync(join(old.path, "index.json"));
    fs.symlinkSync(old.docker.Layers[0], join(old.path, "layer.tar"));
    old.write("manifest.json", [{ ...old.docker, Layers: ["layer.tar"] }]);
    for (const source of [archive, saved(gzipSync(fs.readFileSync(archive))), layout.path, old.path]) {
      expect((await unpacked(source)).read("a")).toBe("right");
    }
    expect((await unpacked(archive)).variables).toEqual({ A: "b=c", EMPTY: "" });
  });

  test("a folder is copied, with long names and its links as they are", async () => {
    const source = scratch();
    fs.writeFileSync(join(source, "é".repeat(100)), "long");
    fs.symlinkSync("/etc", join(source, "link"));
    expect(list((await unpacked(source)).root, "%P %l")).toEqual(["link /etc", `${"é".repeat(100)} `]);
  });

  test("this machine's platform is picked from an index, and no other is taken", async () => {
    const { path, write, read, addBlob, manifest, docker } = await layoutOf();
    const foreign = { digest: `sha256:${"0".repeat(64)}`, platform: { os: "linux", architecture: "s390x" } };
    write("index.json", { manifests: [addBlob({ manifests: [foreign, manifest] })] });
    expect((await unpacked(path)).read("a")).toBe("right");

    const withConfig = (changes) => addBlob({ config: addBlob({ ...read(docker.Config), ...changes }), layers: [] });
    write("index.json", { manifests: [foreign, withConfig({ os: "windows" })] });
    await expect(unpacked(path)).rejects.toThrow(/it is for "linux\/s390x", "windows.*not for linux/);
    write("index.json", { manifests: [manifest, withConfig({ config: {} })] });
    await expect(unpacked(path)).rejects.toThrow("several images");
  });

  test("a layer or a configuration that was changed is refused", async () => {
    const { path, write, read, docker } = await layoutOf();
    fs.writeFileSync(join(path, docker.Layers[0]), tarOf([file("a", "wrong")]));
    await expect(unpacked(path)).rejects.toThrow("a layer does not match its digest");
    write(docker.Config, { ...read(docker.Config), config: {} });
    await expect(unpacked(path)).rejects.toThrow(/its file .* does not match its digest/);
  });

  test.each([
    ["leads outside", tarOf([file("../a")])],
    ["leads outside", tarOf([hardLink("a", "../b")])],
    ["form a loop", tarOf([symlink("a", "a"), file("a/b")])],
    ["cut short", tarOf([file("a", "x".repeat(2000))]).subarray(0, 1500)],
    ["no tar", Buffer.from("text ".repeat(500))],
    ["no tar", Buffer.alloc(0)],
    ["compressed with zstd", Buffer.from("28b52ffd0000", "hex")],
    ["does not describe a container image", tarOf([file("index.json", "{}")])],
    ["lacks the file", tarOf([file("manifest.json", '[{"Config":"../../../../../etc/passwd","Layers":[]}]')])],
  ])("the reason is given: %s", async (reason, bytes) => {
    await expect(unpacked(saved(bytes))).rejects.toThrow(reason);
  });
});
