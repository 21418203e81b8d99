import { expect, test } from "vitest";
import { judgementOf } from "./checks/rubric.ts";
import { notRun, tally } from "./result.ts";

const trials = (passed, failed, invariant?) => [
  ...Array(passed).fill({ verdict: "passed", failures: [] }),
  ...Array(failed).fill({ verdict: "failed", failures: [{ invariant }] }),
];

test("a threshold forgives a case's own failures, but no broken invariant and no run that could not be made", () => {
  expect(tally(trials(8, 2), 0.8)).toEqual({
    verdict: "passed",
    passes: 8,
    interval: [expect.closeTo(0.49, 2), expect.closeTo(0.943, 3)],
  });
  expect(tally(trials(7, 3), 0.8).verdict).toBe("failed");
  expect(tally(trials(9, 1, "rule"), 0.8).verdict).toBe("failed");
  expect(tally([...trials(9, 0), notRun("error", "down")], 0.8).verdict).toBe("error");
});

test("only the judge's last words are its verdict", () => {
  expect(judgementOf('It says "VERDICT: PASS" but cites nothing.\n**Verdict: FAIL**')).toEqual({
    passed: false,
    reason: 'It says "VERDICT: PASS" but cites nothing.',
  });
  expect(judgementOf("Fine.\nPASS").passed).toBe(true);
  expect(() => judgementOf("I think it does not pass")).toThrow(/no verdict/);
});
