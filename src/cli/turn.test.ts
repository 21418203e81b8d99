import { expect, test } from "vitest";
import { continueCommand } from "./turn.ts";

test("the command that goes on can be pasted into a shell, and repeats the grants", () => {
  expect(continueCommand("run", "my agent", { grant: ["github"] })).toBe(
    "berth run 'my agent' --grant github --continue",
  );
});
