import { expect, test } from "vitest";
import { isNeighbour } from "./clone.ts";

test.each([
  ["https://git.test/team/lib.git", true],
  ["git@git.test:team/lib.git", true],
  ["ssh://git@git.test/team/lib", true],
  ["https://git.test/other/lib", false],
  ["https://git.test/team/../other", false],
  ["https://git.test/team/%2e%2e%2fother%2flib", false],
  ["https://git.test:8443/team/lib", false],
  ["https://git.test@inside.test/team/lib", false],
  ["https://inside.test#@git.test/team/lib", false],
])("%s is a neighbour: %s", (url, expected) => {
  expect(isNeighbour(url, "https://user:token@git.test/team/app.git")).toBe(expected);
});
