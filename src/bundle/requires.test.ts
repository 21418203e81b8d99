import fc from "fast-check";
import { expect, test } from "vitest";
import { editFrontmatter } from "./edit-frontmatter.ts";
import { parseBundle } from "./parse-bundle.ts";

const parse = (text, path = "/.agents/AGENTS.md") =>
  parseBundle([{ path, size: 1, read: async () => Buffer.from(text) }]);
const skill = (text) => parse(text, "/.agents/skills/a/SKILL.md");

test.each([
  ["---\nversion: 1.10\n---\nx", "1.10"],
  ["---\nmetadata:\n  version: 1.0\n---\nx", "1.0"],
  ["# Skill: pdf_report v2.3\nx", "2.3"],
  ["# Moving to React v18.2.0\nx", undefined],
])("the version of %j is %s", async (text, version) => {
  expect((await skill(text)).skills[0].version).toBe(version);
  expect((await parse(text)).version).toBe(version);
});

test("needs are lists or words, in any letter case, and say whose they are", async () => {
  const { needs } = await skill(
    "---\nRequires:\n  Programs: jq, git\n  host: [a.test]\n  credentials:\n  - TOKEN\n---\nx",
  );
  expect(needs.map(({ kind, name, by }) => `${by} ${kind} ${name}`)).toEqual([
    "a program jq",
    "a program git",
    "a host a.test",
    "a credential TOKEN",
  ]);
});

test("other tools' dependency keys mean nothing", async () => {
  const bundle = await skill(
    "---\nname: a\ndescription: d\ndependencies: [numpy>=1]\nmetadata:\n  requires: jq\n---\nx",
  );
  expect([bundle.needs, bundle.skills[0].requires, bundle.findings]).toEqual([undefined, undefined, []]);
});

test.each([
  "requires: [jq]",
  "requires:\n  programmes: [jq]",
  "requires:\n  hosts: [https://a.test]",
  "requires:\n  skills:\n    ../x: ../x",
  "requires:\n  skills:\n    a: ../a\n    a: ../b",
  "requires:\n  programs: [jq]\nrequires:\n  programs: [git]",
])("%j is an error in AGENTS.md, and a warning in a skill", async (yaml) => {
  const text = `---\nname: a\ndescription: d\n${yaml}\n---\nx`;
  expect((await parse(text)).findings).toMatchObject([{ severity: "error" }]);
  expect((await skill(text)).findings).toMatchObject([{ severity: "warning" }]);
});

test.each(["---\n---\nrequires:\n  programs: [jq]\n---\nx", "```\n---\nrequires:\n  programs: [jq]\n---\n```\nx"])(
  "requirements in misplaced frontmatter are not lost silently: %j",
  async (text) => expect((await parse(text)).findings).toMatchObject([{ severity: "error" }]),
);

test("adding a skill and removing it again gives back the same bytes", async () => {
  const above = fc.subarray(["name: a", "# note", "description: Use when: asked", ""]);
  const requires = fc.constantFrom(
    "",
    "requires:\n    programs: [jq] # why",
    "requires:\n  skills:\n    # old\n    b: ../b",
  );
  const from = fc.constantFrom("../x", "git@git.test:s.git//x#>=1 <2", "https://git.test/s# 1");
  const style = fc.tuple(fc.constantFrom("", "\uFEFF"), fc.constantFrom("\n", "\r\n"));
  const property = fc.asyncProperty(above, requires, from, style, async (lines, block, from, [mark, end]) => {
    const text =
      mark + ["---", ...lines, block, "", "version: 1.0", "---", "Body", "---", "x"].join("\n").replaceAll("\n", end);
    const added = editFrontmatter("AGENTS.md", text, ["requires", "skills", "x"], from);
    expect((await parse(added)).requires).toContainEqual({ name: "x", from });
    expect(editFrontmatter("AGENTS.md", added, ["requires", "skills", "x"], undefined)).toBe(text);
  });
  await fc.assert(property, { seed: 6, numRuns: 200 });
});

test("a name that is not valid YAML can still be replaced", () => {
  const text = "---\nname: Review: code\ndescription: d\n---\nx";
  expect(editFrontmatter("SKILL.md", text, ["name"], "review")).toBe(text.replace("Review: code", "review"));
});

test("tabs under requires are only a warning", async () => {
  const bundle = await parse("---\nrequires:\n\tskills:\n\t\ta: ../a\n---\nx");
  expect(bundle).toMatchObject({ requires: [{ name: "a", from: "../a" }], findings: [{ severity: "warning" }] });
});
