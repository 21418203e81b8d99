import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { fileTree } from "../../../test/support/file-tree.ts";
import { loadAgentFolder } from "../../bundle/agent-folder.ts";
import { init } from "./init.ts";

async function run(folder: string) {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  try {
    await init(folder);
    return write.mock.calls.map(([text]) => text).join("");
  } finally {
    write.mockRestore();
  }
}

test("makes a clean agent with no network, and prints a command that a shell can run", async () => {
  const folder = join(fileTree(), "new/My Agent");
  const output = await run(folder);
  expect(await loadAgentFolder(folder, {})).toMatchObject({
    name: "my-agent",
    bundle: { findings: [], skills: [{ name: "profile-csv" }] },
    manifest: { environment: { network: { allowlist: [] } } },
  });
  expect(readFileSync(join(folder, ".gitignore"), "utf8")).toMatch(/^\.env$/m);
  expect(output).toContain(`--replay '${folder}/tests/recording.json'`);
  expect(output).not.toContain("Add the line .env");
});

test("overwrites and shadows nothing, and says if .env is not ignored", async () => {
  const folder = fileTree({
    "agents.md": "Mine.",
    "agent.yml": "",
    ".gitignore": "dist",
    "tests/recording.json": "{}",
  });
  expect(await run(folder)).toContain("Add the line .env");
  const kept = [".gitignore", "tests/recording.json"].map((name) => readFileSync(join(folder, name), "utf8"));
  expect(kept).toEqual(["dist", "{}"]);
  expect(["AGENTS.md", "agent.yaml", "skills"].filter((name) => existsSync(join(folder, name)))).toEqual(["skills"]);
});

test("refuses a file, and a project whose .agents would hide the new agent", async () => {
  const folder = fileTree({ file: "", ".agents/AGENTS.md": "" });
  await expect(run(join(folder, "file"))).rejects.toThrow(/Cannot make an agent/);
  await expect(run(folder)).rejects.toThrow(/already has an agent/);
});
