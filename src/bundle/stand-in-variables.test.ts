import { expect, test } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { loadWithStandIns } from "./stand-in-variables.ts";

test("a variable that is not given gets a stand-in that fits its place, and never its value in .env", async () => {
  const folder = fileTree({
    "AGENTS.md": "Hi.",
    ".env": "KEY=secret",
    "agent.yaml": `tools:
  - type: mcp_server
    name: a
    url: \${MCP_URL}
environment:
  env: { A: "\${KEY}", B: "\${GIVEN}" }`,
  });
  const { bundle, manifest } = await loadWithStandIns(folder, { GIVEN: "given" });
  expect(bundle.findings).toEqual([]);
  expect(manifest).toMatchObject({
    tools: [{ url: "https://unset-mcp-url" }],
    environment: { env: { A: "unset-key", B: "given" } },
  });
});
