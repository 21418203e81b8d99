import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("the console takes only types from the server's code, and only from the protocol", () => {
  const sources = readdirSync("console", { recursive: true }).filter((file) => /(?<!\.test)\.tsx?$/.test(file));
  const imports = sources.flatMap((file) => readFileSync(`console/${file}`, "utf8").match(/^.*"[./]+src\/.*$/gm) ?? []);
  expect(imports.length).toBeGreaterThan(0);
  expect(imports.filter((line) => !/^export type \{.*\} from "[./]+src\/protocol\//.test(line))).toEqual([]);
});
