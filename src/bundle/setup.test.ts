import { expect, test } from "vitest";
import { changesBetween } from "./changes.ts";
import { parseBundle } from "./parse-bundle.ts";
import { summaryOf } from "./summary.ts";

function agent(frontmatter, more = {}) {
  const content = Buffer.from(`---\n${frontmatter}\n---\nObey.`);
  return [{ path: "/.agents/AGENTS.md", size: content.length, read: async () => content, ...more }];
}

test.each([
  ["setup: npm ci", { script: "npm ci" }],
  ["setup: true", { script: "true" }],
  ["setup: |\n  a\n  # b: c\nsetup_inputs: x y.txt", { script: "a\n# b: c", inputs: ["x y.txt"] }],
  ["setup:\n  - a\n  - b\nsetup_inputs: [x, 'y/*']", { script: "a\nb", inputs: ["x", "y/*"] }],
  ["setup: a\nsetup_inputs: []", { script: "a", inputs: [] }],
  ["setup:", undefined],
])("%j is read", async (frontmatter, setup) => {
  expect(await parseBundle(agent(frontmatter))).toEqual({ instructions: "Obey.", skills: [], findings: [], setup });
});

test.each([
  ["setup:\n  run: a", "must be a shell script"],
  ["setup: a\nsetup: b", "given twice"],
  ["setup: a\nsetup_inputs: {a: b}", "must be a list"],
  ["setup: a\nsetup-inputs: b", "Rename setup-inputs"],
  ["setup_inputs: a", "needs a script"],
  [`setup: a\nsetup_inputs: [${"a,".repeat(101)}]`, "over 100"],
])("a mistake is an error: %#", async (frontmatter, message) => {
  const { findings } = await parseBundle(agent(frontmatter));
  expect(findings).toMatchObject([{ severity: "error", message: expect.stringContaining(message) }]);
});

test("a script that was written in a sandbox is not taken", async () => {
  const { setup, findings } = await parseBundle(agent("setup: a", { byAgent: true }));
  expect([setup, findings]).toMatchObject([undefined, [{ severity: "warning" }]]);
});

test("the digest and the diff cover the script and its inputs", async () => {
  const versions = ["name: n", "setup: a", "setup: b", "setup: b\nsetup_inputs: []", "name: n"];
  const all = await Promise.all(versions.map((each) => summaryOf(agent(each), {})));
  expect(new Set(all.map(({ digest }) => digest)).size).toBe(4);
  const steps = all.slice(1).map((next, index) => changesBetween(all[index], next));
  expect(steps.map((each) => each.map(({ kind, subject, needs_review }) => [kind, subject, needs_review]))).toEqual([
    [["added", "setup script", true]],
    [["changed", "setup script", true]],
    [["changed", "setup inputs", false]],
    [
      ["removed", "setup script", false],
      ["removed", "setup inputs", false],
    ],
  ]);
});
