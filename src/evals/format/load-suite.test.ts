import { symlinkSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { fileTree } from "../../../test/support/file-tree.ts";
import { loadSuite } from "./load-suite.ts";

const load = (files) => loadSuite(fileTree({ "AGENTS.md": "Hi.", ...files }));
const caseIn = async (text, name = "tests/a.yaml") => (await load({ [name]: text })).cases[0];
const CLEAN = 'input: "Sum up: notes"\nexpect:\n  answer:\n    not_contains: ["1.0"]\n  tokens:\n    max: 1000\n';

test.each([
  ["a BOM and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
  ["a colon that is not quoted", CLEAN.replace('"Sum up: notes"', "Sum up: notes")],
  ["a number where text is meant", CLEAN.replace('["1.0"]', "1.0")],
  ["other spellings of keys", CLEAN.replace("expect", "Expect").replace("not_contains", "notContains")],
  ["a block of text", CLEAN.replace('["1.0"]', "|\n      1.0")],
  ["a no-break space after an inner key", CLEAN.replace("max: ", "max:\u00a0")],
  ["no-break spaces as indentation", CLEAN.replaceAll("  ", "\u00a0 ")],
  ["tabs", CLEAN.replaceAll("  ", "\t")],
])("%s reads as the clean file does", async (_, text) => {
  expect(await caseIn(text)).toEqual(await caseIn(CLEAN));
});

test.each([
  ["input: a\nexpect:\n  answer:\n    contain: b\n", /a\.yaml:4: Unknown field "expect.answer.contain"/],
  ["input: a\nexpect:\n  answer:\n    matches: '('\n", /a\.yaml:4: .*not an RE2 pattern/],
  ["input: a\nexpect:\n  check: a\n  check: b\n", /a\.yaml:4: "check" is given twice/],
  ["input: a\nweb:\n  news.example: hi\n", /a\.yaml:3: .*whole URL/],
  ["input: a\nexpect:\n  answer:\n    contains:\n", /a\.yaml:4: /],
  ["input: a\nexpect:\n  hosts: {not_contacted: https://a.test}\n", /a\.yaml:3: .*Write "a.test"/],
  ['input: a\nexpect:\n  answer: {not_matches: "\\bbuy"}\n', /a\.yaml:3: .*single quotes/],
  ["input: a\nexpect:\n  answer: {not_matches: /buy/i}\n", /a\.yaml:3: .*without slashes/],
  ["input: a\nexpect:\n  files: {'*.tmp': absent}\n", /a\.yaml:3: .*always be absent/],
  ["input: a\nexpect:\n  answer: {schema: {requried: [a]}}\n", /a\.yaml:3: .*requried/],
  ["input: a\nfiles:\n  # a: b\n", /a\.yaml:2: "files" is empty/],
  ["", /"input" or a list of "turns"/],
])("%j is refused with its line", async (text, message) => {
  await expect(caseIn(text)).rejects.toThrow(message);
});

test("our own words may have capitals, and the user's keep theirs and their spaces", async () => {
  const expected = "expect:\n  status: Completed\n  files: {a: MADE, b: {contains: MADE}}\n";
  expect(await caseIn(`input: a\nfiles:\n  status: Made\n  b: |\n    Sum:\u00a05\n${expected}`)).toMatchObject({
    scenario: { files: { status: "Made", b: "Sum:\u00a05\n" } },
    expect: { status: "completed", files: { a: "made", b: { contains: ["MADE"] } } },
  });
});

test("a template's variable needs values", async () => {
  await expect(load({ "tests/suite.yaml": "generate:\n  templates: Hello {who}\n" })).rejects.toThrow(/uses \{who\}/);
});

test("JSON keeps its types and keys, and fixtures are not cases", async () => {
  const { cases } = await load({
    "Tests/suite.YML": "web:\n  https://a.test/: {json: {userId: 1, ok: true}}\n",
    "Tests/deep/b.yml": "input: a\nfiles: {Read-Me.txt: 007, json: 1}\n",
    "Tests/fixtures/c.yaml": "not: a case",
  });
  expect(cases).toMatchObject([
    {
      name: "deep/b",
      scenario: {
        files: { "Read-Me.txt": "007", json: "1" },
        web: { "https://a.test/": { json: { userId: 1, ok: true } } },
      },
    },
  ]);
});

test("whatever is saved as a case reads back the same", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab1 \n:#'\"-{}[]&*!|>%@`é"), minLength: 1 });
  await fc.assert(
    fc.asyncProperty(
      text.filter((each) => each.trim()),
      text,
      async (input, content) => {
        const { scenario } = await caseIn(stringify({ input, files: { note: content } }));
        expect([scenario.turns, scenario.files]).toEqual([[input.trim()], { note: content }]);
      },
    ),
    { seed: 3, numRuns: 150 },
  );
});

test("a linked folder is refused, and not walked", async () => {
  const folder = fileTree({ "AGENTS.md": "Hi.", "tests/a.yaml": "input: a" });
  symlinkSync(".", `${folder}/tests/again`);
  await expect(loadSuite(folder)).rejects.toThrow(/again is a link to a folder/);
});
