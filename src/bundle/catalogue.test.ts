import fc from "fast-check";
import { expect, test } from "vitest";
import { skillCatalogue } from "./catalogue.ts";
import { LIMITS } from "./limits.ts";

const skills = (count: number, length: number, nameLength = 10) =>
  Array.from({ length: count }, (_, n) => ({
    name: `${n}`.padStart(nameLength, "s"),
    description: "d".repeat(length),
  }));

test("60 skills of 500 characters fit whole", () => {
  const { text, cut } = skillCatalogue(skills(60, 500, 64));
  expect(cut).toEqual([]);
  expect(text.split("\n").filter((line) => line.endsWith("d".repeat(500)))).toHaveLength(60);
});

test("only the longest descriptions are shortened, and the text offers the look-up", () => {
  const { text, cut } = skillCatalogue([...skills(60, 500), { name: "long", description: "x".repeat(20_000) }]);
  expect(cut).toEqual(["long"]);
  expect(text).toMatch(/x…\n.*`use_skill` with a keyword/);
});

test("past shortening it lists names, and counts those that do not fit", () => {
  expect(skillCatalogue(skills(1000, 500)).text).toMatch(/- sssssss999\nOnly names are listed\. .*keyword/);
  expect(skillCatalogue(skills(2000, 500, 60)).text).toMatch(/and 1369 more are not/);
});

test("the text is within the budget, and every skill is either whole or reported", () => {
  fc.assert(
    fc.property(fc.nat(2000), fc.integer({ min: 1, max: 1200 }), fc.nat(100), (count, length, nameLength) => {
      const all = skills(count, length, nameLength);
      const { text, cut } = skillCatalogue(all);
      const lines = new Set(text.split("\n"));
      expect(text.length).toBeLessThanOrEqual(LIMITS.catalogueCharacters);
      expect(cut).toEqual(
        all.filter((each) => !lines.has(`- ${each.name}: ${each.description}`)).map((each) => each.name),
      );
    }),
    { seed: 2, numRuns: 60 },
  );
});
