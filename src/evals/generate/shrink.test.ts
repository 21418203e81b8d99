import fc from "fast-check";
import { expect, test } from "vitest";
import { shrink } from "./shrink.ts";

test("any text shrinks to the words that trigger the failure", async () => {
  const words = fc.uniqueArray(fc.stringMatching(/^[a-z]{1,8}$/), { minLength: 1, maxLength: 30 });
  const cases = words.chain((all) =>
    fc.tuple(fc.constant(all), fc.subarray(all, { minLength: 1, maxLength: Math.min(3, all.length) })),
  );
  await fc.assert(
    fc.asyncProperty(cases, async ([all, trigger]) => {
      const fails = async ({ turns }) => trigger.every((word) => turns[0].split(" ").includes(word));
      const shrunk = await shrink({ turns: [all.join(" ")], files: { a: "unused" } }, fails, 1000);
      expect(shrunk).toEqual({ turns: [trigger.join(" ")], files: {} });
    }),
    { seed: 7 },
  );
});

test("stops at its limit with an input that still fails", async () => {
  let runs = 0;
  const fails = async ({ turns }) => ++runs > 0 && turns[0].includes("k");
  const { turns } = await shrink({ turns: ["a b c d e f g h i j k l m n o p"] }, fails, 3);
  expect([runs, turns[0]]).toEqual([3, "i j k l"]);
});
