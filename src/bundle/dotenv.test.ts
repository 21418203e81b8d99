import { expect, test } from "vitest";
import { parseDotenv } from "./dotenv.ts";

test.each(["A=1\n  \nB=2", "A=1\n  # C=3\n\tB = 2\t\n# D=4", "export  A=\t'1' \nB=2 # two"])("reads %j", (text) => {
  expect(parseDotenv(".env", text)).toEqual({ values: { A: "1", B: "2" }, findings: [] });
});

test("a stray line is named without its content, and costs no variable", () => {
  expect(parseDotenv(".env", 'A="x\n  y"\nKEY: secret\nB=')).toEqual({
    values: { A: "x\n  y", B: "" },
    findings: [{ severity: "warning", file: ".env", line: 3, message: "This line was skipped. Write NAME=value." }],
  });
});
