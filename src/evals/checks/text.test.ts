import { expect, test } from "vitest";
import { textProblems } from "./text.ts";

test.each([
  [{ type: "object", required: ["a"] }, '{"a": 1}', "{}"],
  [{ properties: { a: { minimum: 3 } } }, '{"a": 3}', '{"a": 1}'],
  [{ type: "array", minItems: 1 }, "[1]", "[]"],
  [{ type: "object", properties: { a: { default: 1 } }, required: ["a"] }, '{"a": 2}', "{}"],
  [
    { $schema: "https://json-schema.org/draft/2020-12/schema", $defs: { a: { format: "date" } }, $ref: "#/$defs/a" },
    '"2026-03-03"',
    '"Friday"',
  ],
])("the schema %j is held in full", (schema, good, bad) => {
  expect(textProblems(good, { schema })).toEqual([]);
  expect(textProblems(bad, { schema })).toEqual([expect.stringContaining("does not fit the schema")]);
});
