import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { fileTree } from "../support/file-tree.ts";
import { withGit } from "../support/git.ts";
import { oras, pushArchive, type Registry, startRegistry } from "../support/registry.ts";
import { tarOf } from "../support/tar-archive.ts";
import { agent, contentsOf, obedientVariables, skill, user } from "./fixtures.ts";

let registry: Registry;
beforeAll(async () => {
  registry = await startRegistry();
});
afterAll(() => registry?.close());

const INSTRUCTIONS = { path: "AGENTS.md", content: agent("a") };
const withAgent = (...members) => tarOf([INSTRUCTIONS, ...members]);

async function expectRefusal(reference, message) {
  const [cwd, temporary] = [fileTree({ "mine.txt": "mine" }), fileTree()];
  const { fail } = user({ TMPDIR: temporary });
  expect(await fail(["pull", reference, "new/agent"], { cwd })).toMatch(message);
  expect(await fail(["run", reference, "task"], { cwd })).toMatch(message);
  expect([readdirSync(cwd), readdirSync(temporary)]).toEqual([["mine.txt"], []]);
}

test.each([
  ["escaping", () => withAgent({ path: "../../mine.txt" }), /leaves the package's folder/],
  ["linking", () => withAgent({ path: "up", type: "SymbolicLink", linkpath: "../.." }, { path: "up/x" }), /is a link/],
  ["bomb", () => gzipSync(withAgent({ path: "zeros", content: Buffer.alloc(2 ** 26) })), /compressed/],
  ["crowded", () => withAgent(...Array.from({ length: 10_000 }, (_, at) => ({ path: `${at}` }))), /10000 files/],
  ["dotenv", () => withAgent({ path: ".env", content: "A=b" }), /has a \.env/],
  ["nested", () => withAgent({ path: ".agents/AGENTS.md" }), /second agent/],
])("refuses the %s archive, and writes nothing", async (name, archive, message) => {
  await expectRefusal(await pushArchive(registry, name, archive()), message);
});

test("refuses an oversized archive from its manifest alone", async () => {
  await expectRefusal(await pushArchive(registry, "huge", withAgent(), { size: 2 ** 31 }), /over the limit .* 256 MiB/);
});

test.each(["blob", "manifest"])("refuses a %s that was changed in the registry's storage", async (part) => {
  const pinned = await user().succeed(["publish", fileTree({ "AGENTS.md": agent(part) }), registry.ref(part)]);
  const { layers } = await registry.manifest(part, "1.0.0");
  const file = registry.fileOf(part === "blob" ? layers[0].digest : pinned.split("@")[1]);
  writeFileSync(file, readFileSync(file, "latin1").replace("1.0.0", "6.6.6"), "latin1");
  await expectRefusal(pinned, new RegExp(`A ${part} .* does not match its digest`));
});

test("takes the newest release, and refuses a version's tag that was moved to another version", async () => {
  const { succeed, fail } = user();
  const pins = [];
  for (const version of ["1.9.0", "1.10.0", "2.0.0-rc.1"]) {
    pins.push(await succeed(["publish", fileTree({ "SKILL.md": skill("many", version) }), registry.ref("many")]));
  }
  expect(await succeed(["pull", registry.ref("many")])).toBe(pins[1]);
  await oras(["tag", `${registry.host}/many:1.9.0`, "1.10.0", "stable"]);
  expect(await fail(["pull", registry.ref("many:1.10.0"), "moved"])).toContain("was moved");
  expect(await succeed(["pull", registry.ref("many:stable"), "stable"])).toBe(pins[0]);
});

test("never writes into a folder that holds something", async () => {
  const reference = await pushArchive(registry, "fine", withAgent());
  const cwd = fileTree({ "fine/AGENTS.md": "Mine." });
  expect(await user().fail(["pull", reference], { cwd })).toContain("not an empty folder");
  expect(contentsOf(join(cwd, "fine"))).toEqual({ "AGENTS.md": "Mine." });
});

test("names what is missing or is no package, and does not publish over it", async () => {
  const { fail } = user();
  const cwd = fileTree({ "SKILL.md": skill("a", "1.0.0") });
  await oras(["push", `${registry.host}/foreign:1.0.0`, "SKILL.md"], { cwd });
  expect(await fail(["pull", registry.ref("absent:1.0.0")])).toContain("absent:1.0.0 does not exist");
  expect(await fail(["pull", registry.ref("foreign")])).toContain("other than an agent or a skill");
  expect(await fail(["publish", cwd, registry.ref("foreign")])).toContain("other than an agent or a skill");
  expect(await fail(["run", registry.ref("foreign")])).toContain("Give the agent a task");
});

test("a pulled agent runs with the published files that its .gitignore matches, and is published the same", async () => {
  const { succeed } = user(await obedientVariables());
  const folder = fileTree({ "AGENTS.md": agent("kept"), ".gitignore": "*.csv", "workspace/a.csv": "rows" });
  withGit(folder, "git init -q; git add -f .");
  const pinned = await succeed(["publish", folder, registry.ref("team/kept")]);
  await succeed(["pull", pinned]);
  expect(await succeed(["run", "kept", "$ cat /workspace/a.csv"])).toBe("rows");
  expect(await succeed(["publish", "kept", registry.ref("copy/kept")])).toContain(pinned.split("@")[1]);
});
