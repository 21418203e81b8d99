import { join, relative } from "node:path";
import { expect, test, vi } from "vitest";
import { fileTree } from "../../../test/support/file-tree.ts";
import { packagePath } from "../../settings/package-path.ts";
import { lint } from "./lint.ts";

async function run(folder: string, options = {}) {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  try {
    return { code: await lint(folder, options), output: write.mock.calls.map(([text]) => text).join("") };
  } finally {
    write.mockRestore();
  }
}

test("a warning names a path from here and its line, and fails only when strict", async () => {
  const root = fileTree({ ".agents/skills/a/SKILL.md": "---\nname: a\ndescription: Use when: asked\n---\nSteps." });
  const { code, output } = await run(root);
  expect(code).toBe(0);
  expect(output).toContain(`${relative(".", join(root, ".agents/skills/a/SKILL.md"))}:3: warning: `);
  expect(output).toContain("Skill catalogue: 20 of 40000 characters");
  expect((await run(root, { strict: true })).code).toBe(1);
});

test("an error fails, and the JSON holds no value from .env", async () => {
  const { code, output } = await run(fileTree({ "agent.yaml": "id: a\nmodel: b", ".env": "KEY=secret" }), {
    json: true,
  });
  expect(code).toBe(1);
  expect(JSON.parse(output)).toMatchObject({ ok: false, findings: [{ severity: "error", line: 2 }] });
  expect(output).not.toContain("secret");
});

test("names from files cannot drive the terminal or add lines", async () => {
  const { output } = await run(fileTree({ "skills/a\x1b[2J\nb.md": "" }));
  expect(output).not.toContain("\x1b");
  expect(output.trim().split("\n")).toHaveLength(3);
});

test("the example passes strict lint", async () => {
  expect(await run(packagePath("examples/weekly-digest"), { strict: true })).toMatchObject({ code: 0 });
});
