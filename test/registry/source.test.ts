import { readFileSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { fileTree } from "../support/file-tree.ts";
import { BASIC, pushArchive, startRegistry } from "../support/registry.ts";
import { startServer } from "../support/server.ts";
import { tarOf } from "../support/tar-archive.ts";
import { skill } from "./fixtures.ts";

const ARCHIVE = tarOf([
  { path: "SKILL.md", content: skill("greet", "1.0.0", "", "Say hello.") },
  { path: "hello", content: "echo hello", mode: 0o755 },
]);

async function setUp(auth) {
  const registry = await startRegistry(auth, "registry.test");
  onTestFinished(registry.close);
  const server = await startServer({ egressHosts: registry.front.hosts.join(",") });
  onTestFinished(server.close);
  const run = (input, source, network = "disabled", target = "/.agents/skills") =>
    server.run(input, {
      environment: { type: "remote", sources: [{ type: "skill_registry", source, target }], network },
    });
  return { registry, server, run };
}

test.each(["htpasswd", "token"])(
  "with %s, a private skill takes the rule's secret, never the operator's",
  async (auth) => {
    const { registry, run } = await setUp(auth);
    const auths = { "registry.test": { auth: BASIC } };
    vi.stubEnv("DOCKER_CONFIG", fileTree({ "config.json": JSON.stringify({ auths }) }));
    onTestFinished(() => vi.unstubAllEnvs());
    await pushArchive(registry, "team/greet", ARCHIVE, { kind: "skill" });

    const source = "oci://registry.test/team/greet:1.0.0";
    const network = { allowlist: [{ domain: "registry.test", transform: { Authorization: `Basic ${BASIC}` } }] };
    expect((await run('! use_skill {"name":"greet"}', source, network)).answer).toContain("Say hello.");
    expect((await run("$ /skills/greet/hello", source, network)).answer).toBe("hello");
    // By now the layer is cached.
    expect((await run("hi", source)).error.message).toMatch(/refused access.*credential in the network rule/);
  },
);

test("a public skill arrives at the folder that is named, unless it was tampered with", async () => {
  const { registry, run } = await setUp("none");
  await pushArchive(registry, "greet", ARCHIVE, { kind: "skill" });
  expect((await run("$ /opt/mine/hello", "oci://registry.test/greet", "disabled", "/opt/mine")).answer).toBe("hello");

  const file = registry.fileOf((await registry.manifest("greet", "1.0.0")).layers[0].digest);
  writeFileSync(file, readFileSync(file, "latin1").replace("echo hello", "echo other"), "latin1");
  const refused = await run("hi", "oci://registry.test/greet");
  expect([refused.http, refused.error.message]).toEqual([400, expect.stringContaining("does not match its digest")]);
});

test("the server's own loopback is out of a request's reach", async () => {
  const { registry, run } = await setUp("none");
  const reference = await pushArchive(registry, "greet", ARCHIVE, { kind: "skill" });
  expect((await run("hi", reference)).error.message).toContain("Berth blocked 127.0.0.1");
});
