import fc from "fast-check";
import { expect, test } from "vitest";
import { readJsonBody } from "./json-body.ts";

const read = (body) => readJsonBody(new Request("http://berth.test/", { method: "POST", body }));
const depthOf = (value) =>
  typeof value === "object" && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;

test("a null is unset, except in a list or in the client's own JSON", async () => {
  const kept = { list: [null], parameters: { a: { b: null } } };
  expect(await read(JSON.stringify({ a: null, inner: { b: null, ...kept } }))).toEqual({ inner: kept });
});

test("brackets, quotes and backslashes in a text do not count as nesting", async () => {
  const text = fc.string({ unit: fc.constantFrom(...'[]{}"\\, é') });
  const value = fc.array(fc.oneof(text, fc.array(text), fc.dictionary(text, text)));
  await fc.assert(
    fc.asyncProperty(value, async (inner) => {
      const atDepth = (depth) => {
        const around = depth - depthOf(inner);
        return "[".repeat(around) + JSON.stringify(inner, null, 1) + "]".repeat(around);
      };
      expect(await read(atDepth(64))).toEqual(JSON.parse(atDepth(64)));
      await expect(read(atDepth(65))).rejects.toThrow("more than 64 levels");
    }),
    { seed: 1, numRuns: 200 },
  );
});
