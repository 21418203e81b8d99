import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { berth, modelVariables } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";

test("neither --out nor envs pull lets an agent rewrite itself, and the advice gets the files", async () => {
  const [data, mock] = [dataFolder(), await mockCompatibleServer(obeyChat)];
  onTestFinished(() => Promise.all([data.remove(), mock.close()]));
  const cwd = fileTree({ "AGENTS.md": "Be brief.", "agent.yaml": "environment:\n  network: disabled" });
  const cli = (...args) => berth(args, { cwd, env: modelVariables(mock) });
  const own = [".agents/skills/n/SKILL.md", ".env", "AGENTS.md", "agent.yaml", "hooks.json"];
  const task = `$ mkdir -p /.agents/skills/n; echo new | tee /workspace/report ${own.map((path) => `/${path}`).join(" ")}`;
  const flags = ["--out", ".", "--overwrite", "--json", "--data-dir", data.path];

  const { code, stdout, stderr } = await cli("run", task, ...flags);
  const { files, environment_id } = JSON.parse(stdout);
  expect([code, files.written, files.kept.map(({ path }) => path).sort()]).toEqual([1, ["workspace/report"], own]);
  expect(stderr).toContain("hooks.json was not saved: it would change the agent in this folder");
  expect(readdirSync(cwd).sort()).toEqual(["AGENTS.md", "agent.yaml", "workspace"]);
  const pulled = await cli("envs", "pull", environment_id, ...flags);
  expect(JSON.parse(pulled.stdout).kept.map(({ path }) => path)).toEqual(expect.arrayContaining(own));
  expect(readFileSync(join(cwd, "AGENTS.md"), "utf8")).toBe("Be brief.");

  const advice = /still has them: berth (.*)/.exec(stderr)[1];
  expect((await cli(...advice.split(" "))).code).toBe(0);
  expect(own.filter((path) => existsSync(join(cwd, "NEW_FOLDER", path)))).toEqual(own);
});
