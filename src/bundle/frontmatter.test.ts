import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { parseFrontmatter, textOf } from "./frontmatter.ts";
import { decodeText } from "./text.ts";

const SEEDED = { seed: 2, numRuns: 300 };
const PIECES = ["---", "\n", "\n", "name", "description", ":", ": ", " ", "\t", "a", "é", ..."[]{}'\"#&*!|>-?%@,"];
const soup = fc.array(fc.constantFrom(...PIECES), { maxLength: 40 }).map((pieces) => pieces.join(""));
const describedAs = (yaml: string) => parseFrontmatter(`---\nname: a\n${yaml}\nlicense: MIT\n---\nBody`);

test.each([
  "Use when: asked for a chart",
  "[beta] Draws charts",
  "[beta]",
  '"Quoted" and more',
  "*Always* use this",
  "*always*",
  "`chart` draws charts",
  "@team charts",
  "!important charts",
  "Posts to #general daily",
  "Ends with a colon:",
  "{a} or {b}",
])("recovers the description %s as typed, and names its line", (description) => {
  const { fields, problems, body } = describedAs(`description: ${description}`);
  expect(textOf(fields, "description")).toBe(description);
  expect(fields.get("license")).toEqual({ value: "MIT", line: 4 });
  expect(problems).toEqual([{ line: 3, message: expect.stringContaining("Quote it") }]);
  expect(body).toBe("Body");
});

test.each([
  ["description: >-\n  Draws: charts\n  well", "Draws: charts well"],
  ["description: Draws charts # a comment", "Draws charts"],
  ["Description: Draws charts", "Draws charts"],
  ["x: &text Draws charts\ndescription: *text", "Draws charts"],
  ["description: null", "null"],
])("reads valid YAML %j without a warning", (yaml, description) => {
  const { fields, problems } = describedAs(yaml);
  expect([textOf(fields, "description"), problems]).toEqual([description, []]);
});

test.each(["description:Draws charts", "description: Draws\ncharts", "description:\u00a0Draws charts"])(
  "recovers the loose layout %j",
  (yaml) => {
    const { fields, problems } = describedAs(yaml);
    expect([textOf(fields, "description"), problems.length]).toEqual(["Draws charts", 1]);
  },
);

test("keeps the first of two equal keys, and says so", () => {
  const { fields, problems } = describedAs("name: b");
  expect([textOf(fields, "name"), problems]).toEqual(["a", [{ line: 3, message: expect.stringContaining("twice") }]]);
});

test.each([
  ["a horizontal rule", "---\nNever push.\n---\nBe brief.", 0],
  ["frontmatter that never ends", "---\nname: a\nNever push.", 1],
  ["frontmatter that ends only at a later rule", "---\nname: a\n\n# Rules\nNever push.\n\n---\nBe brief.", 1],
])("loses no text after %s", (_, text, warnings) => {
  const { body, problems } = parseFrontmatter(text);
  expect([body, problems.length]).toEqual([text, warnings]);
});

test("does not expand an alias bomb", () => {
  const levels = [..."bcdefghij"].map((key, index) => `${key}: &${key} [${Array(9).fill(`*${"abcdefghi"[index]}`)}]`);
  const { fields, problems } = describedAs(["a: &a [x, x]", ...levels].join("\n"));
  expect([textOf(fields, "name"), fields.has("j")]).toEqual(["a", false]);
  expect(problems.at(-1)?.message).toContain("alias");
});

test.each([
  [`x: ${"[".repeat(20_000)}`, "nests more than 64"],
  [`x:\n${"- ".repeat(20_000)}y`, "nests more than 64"],
  [`x: &x y\nz: [${"*x,".repeat(5_000)}]`, "more than 100 aliases"],
  [`x: ${"]".repeat(20_000)}`, "not valid YAML"],
  [`x: ${"y".repeat(70_000)}`, "over the limit"],
])("refuses frontmatter past a limit (%#)", (yaml, message) => {
  expect(describedAs(yaml).problems[0]?.message).toContain(message);
});

test("any text parses, keeps its body, and names only lines that exist", () => {
  fc.assert(
    fc.property(soup, (yaml) => {
      const text = `---\nname: ${yaml}\n---\nThe body`;
      const { body, problems } = parseFrontmatter(text);
      expect(body.endsWith("The body")).toBe(true);
      expect(problems.filter(({ line }) => !(line >= 1 && line <= text.split("\n").length))).toEqual([]);
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

test("whatever a YAML writer emits is read back exactly", () => {
  const value = fc.oneof(soup, fc.string({ unit: "grapheme" }));
  fc.assert(
    fc.property(fc.record({ name: value, description: value, other: value }), soup, (record, body) => {
      const parsed = parseFrontmatter(`---\n${stringify({ ...record, last: "x" })}---\n${body}`);
      expect(parsed.problems).toEqual([]);
      for (const [key, text] of Object.entries(record)) expect(textOf(parsed.fields, key) ?? "").toBe(text.trim());
      expect(parsed.body).toBe(body.trim());
    }),
    SEEDED,
  );
});

test("one loose line never disturbs the fields around it", () => {
  fc.assert(
    fc.property(soup, (loose) => {
      const { fields, body } = describedAs(`description: ${loose.replaceAll("\n", " ")}`);
      expect([textOf(fields, "name"), fields.get("license"), body]).toEqual(["a", { value: "MIT", line: 4 }, "Body"]);
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

test("a byte-order mark and CRLF change nothing", () => {
  fc.assert(
    fc.property(soup, (yaml) => {
      const text = `---\nname: ${yaml}\n---\nBody\n`;
      const saved = decodeText(Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`));
      expect(parseFrontmatter(saved ?? "")).toEqual(parseFrontmatter(text));
    }),
    SEEDED,
  );
});

test.each(["requires:\n__hosts:\n__- a.test", "requires:\n  hosts:_[a.test]", "requires:\n  hosts:\n    -_a.test"])(
  "reads %j with a no-break space for each _, and warns",
  (yaml) => {
    const { fields, problems } = describedAs(yaml.replaceAll("_", "\u00a0"));
    expect(fields.get("requires").value).toEqual({ hosts: ["a.test"] });
    expect(problems).toEqual([{ line: 3, message: expect.stringContaining("special spaces") }]);
  },
);
