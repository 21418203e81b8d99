import fc from "fast-check";
import { expect, test } from "vitest";
import { callStep } from "../../runtime/views/tool-steps.ts";
import { BUILT_IN_NAMES, BUILT_IN_TOOLS } from "./built-in.ts";

test("each name is used once, and none could be an MCP tool's", () => {
  expect([...new Set(BUILT_IN_NAMES)].filter((name) => !name.includes("__"))).toEqual(BUILT_IN_NAMES);
});

test.each(BUILT_IN_TOOLS)("$name shows its own arguments, whatever the model sent", ({ name, parameters, display }) => {
  const keys = Object.keys(parameters.shape);
  const isShown = (args) => {
    const { subject, code, diff } = display(args);
    expect(keys).toEqual(expect.arrayContaining([subject, code, diff?.before, diff?.after].filter(Boolean)));
    expect(callStep({ call: { id: "c", name, arguments: args } }, "antigravity-preview-latest").start.id).toBe("c");
  };
  fc.assert(fc.property(fc.dictionary(fc.constantFrom(...keys), fc.jsonValue()), isShown), { seed: 1, numRuns: 50 });
});
