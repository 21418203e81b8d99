import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { tarOf } from "../../test/support/tar-archive.ts";
import { exportFiles } from "./export-files.ts";
import { ExportRecord } from "./export-files-record.ts";

const SKILL = "---\nname: a\ndescription: Does it.\n---\nSteps.";
const FLAT = {
  "a/AGENTS.md": { link: "CLAUDE.md" },
  "a/CLAUDE.md": "Follow /.agents/style.md.",
  "a/skills": { link: "shared" },
  "a/shared/a/SKILL.md": SKILL,
  "a/.env": { link: "keys" },
  "a/keys": "",
  "a/hooks.json": JSON.stringify({
    guard: { pre_tool_execution: [{ hooks: [{ type: "command", command: 'python3 "/.agents/hooks/gate.py"' }] }] },
  }),
  "a/hooks/gate.py": "import json, lib.rules\nopen('/workspace/report.md')",
  "a/lib/rules.py": "open('words')",
  "a/words": "",
  "a/out/workspace/report.md": "",
  "a/tests/case.yaml": "",
};
const NESTED = { "a/.agents/AGENTS.md": "", "a/tests/test_app.py": "", "a/src/app.py": "" };
const words = (text) => text.split(/\s+/).filter(Boolean);

function exporter(tree, out, agent?) {
  const root = fileTree(tree);
  const options = { overwrite: true, record: new ExportRecord(fileTree(), "one"), agent: agent && join(root, agent) };
  const save = (members) => exportFiles(Readable.from([tarOf(members)]), join(root, out), options);
  return { root, save };
}

test.for([
  [
    "the agent's folder",
    FLAT,
    "a",
    `CLAUDE.md style.md shared/n/SKILL.md keys .env.withheld hooks/json.py json.py lib/rules.py words tests/data/x
     .gitignore agents.lock AGENT.md agent.json Hooks.JSON .agents/AGENTS.md workspace/.berth-pulled`,
    "workspace/report.md workspace/AGENTS.md .agents/workspace/b tmp/c notes.txt",
  ],
  ["a folder above it", FLAT, ".", "a/agent.yaml a/shared/a/run.sh .gitignore", "AGENTS.md a/workspace/b"],
  ["its skills", FLAT, "a/skills", "workspace/n/SKILL.md", ""],
  ["its guards", FLAT, "a/hooks", "gate.py", ""],
  ["a plain folder in it", FLAT, "a/out", "", "AGENTS.md .agents/skills/n/SKILL.md workspace/report.md"],
  ["a project", NESTED, "a", "AGENTS.md .agents/tests/x tests/case.yaml", "src/app.py tests/test_app.py"],
  ["its .agents", NESTED, "a/.agents", "AGENTS.md skills/n/SKILL.md", "workspace/b"],
  ["a folder that is only called skills", { "skills/notes": "" }, "skills/out", "", "workspace/b"],
])("output into %s", async ([, tree, out, barred, saved]) => {
  const { save } = exporter(tree, out);
  const { kept, written } = await save(words(`${barred} ${saved}`).map((path) => ({ path, content: "new" })));
  expect([kept.map(({ path }) => path), written]).toEqual([words(barred), words(saved)]);
});

test("a link or an empty folder changes no agent either, and a file that is the same is no failure", async () => {
  const { root, save } = exporter({ "skills/team/a/SKILL.md": SKILL }, ".", ".");
  const { kept } = await save([
    { path: ".agents", type: "SymbolicLink", linkpath: "workspace" },
    { path: "hooks.json", type: "Directory" },
    { path: "skills/team/a/SKILL.md", content: SKILL },
  ]);
  expect([kept.map(({ path }) => path), readdirSync(root)]).toEqual([["hooks.json", ".agents"], ["skills"]]);
});

test("an agent that the environment itself made can still be brought up to date", async () => {
  const { save } = exporter({}, "out");
  const paths = [".agents/skills/n/SKILL.md", "workspace/new/AGENTS.md"];
  for (const content of ["first", "second"]) {
    expect((await save(paths.map((path) => ({ path, content })))).written).toEqual(paths);
  }
});
