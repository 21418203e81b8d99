import fc from "fast-check";
import { expect, test } from "vitest";
import { modelNameOf } from "./names.ts";

test("any server and tool get a portable name of their own", () => {
  const origin = fc.record({
    server: fc.oneof(fc.stringMatching(/^[a-z0-9_-]{1,80}$/), fc.constantFrom("a", "a__b")),
    tool: fc.oneof(fc.string({ unit: "binary", maxLength: 128 }), fc.constantFrom("c", "b__c", "b.c", "b/c")),
  });
  const property = fc.property(fc.array(origin, { maxLength: 30 }), (origins) => {
    const taken = new Set(["a__c"]);
    for (const each of origins) {
      const name = modelNameOf(each, taken);
      expect(name).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
      expect(name).toContain("__");
      expect(taken.has(name)).toBe(false);
      taken.add(name);
    }
  });
  fc.assert(property, { seed: 1 });
});
