import { execFileSync } from "node:child_process";
import { chmodSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { fileTree } from "../support/file-tree.ts";
import { startOrigin, testAuthority } from "../support/origin.ts";
import { BASIC, IDENTITY_TOKEN, LOGIN, oras, type Registry, startRegistry } from "../support/registry.ts";
import { agent, contentsOf, skill, user, variable } from "./fixtures.ts";

let registry: Registry;
beforeAll(async () => {
  registry = await startRegistry();
});
afterAll(() => registry?.close());

async function ownRegistry(...options) {
  const own = await startRegistry(...options);
  onTestFinished(own.close);
  return own;
}

const LONG = `workspace/${"folder/".repeat(25)}${"é".repeat(90)}.txt`;
const SHIPPED = {
  ".gitignore": "*.log\n",
  "AGENTS.md": agent("whole"),
  "agent.yaml": `environment:\n  network:\n    allowlist:\n      - { domain: a.test, transform: { X-Key: "${variable("KEY")}" } }\n`,
  "skills/one/SKILL.md": skill("one", "1.0.0"),
  "skills/one/tool": "not a script",
  [LONG]: "far",
};
const KEPT_BACK = { ".env": "KEY=private-value", ".git/config": "", "run.log": "", "tests/case.yaml": "" };

function wholeAgent(toolMode) {
  const folder = fileTree({ ...SHIPPED, ...KEPT_BACK });
  chmodSync(join(folder, "skills/one/tool"), toolMode);
  return folder;
}

test("berth and oras both get exactly the agent's own files, with modes and long paths", async () => {
  const { home, succeed } = user();
  const pinned = await succeed(["publish", wholeAgent(0o755), registry.ref("team/whole")]);
  expect(await succeed(["pull", registry.ref("team/whole:1.0.0")])).toBe(pinned);
  expect(contentsOf(join(home, "whole"))).toEqual({
    ...SHIPPED,
    ".berth-pulled": expect.any(String),
    ".env.withheld": expect.stringContaining(pinned),
  });

  const cwd = fileTree();
  const { stdout } = await oras(["pull", `${registry.host}/team/whole:1.0.0`], {
    cwd,
    env: { ...process.env, HOME: home },
  });
  expect(stdout).toContain(pinned.split("@")[1]);
  execFileSync("tar", ["-xf", "whole-1.0.0.tar"], { cwd });
  expect(contentsOf(cwd)).toEqual({ ...SHIPPED, "whole-1.0.0.tar": expect.any(String) });
  for (const folder of [cwd, join(home, "whole")]) {
    expect(["skills/one/tool", "AGENTS.md"].map((path) => statSync(join(folder, path)).mode & 0o100)).toEqual([
      0o100, 0,
    ]);
  }
});

test("the digest does not depend on modes, times, variables or layout", async () => {
  const { succeed } = user();
  const other = wholeAgent(0o700);
  chmodSync(join(other, "AGENTS.md"), 0o600);
  utimesSync(join(other, "AGENTS.md"), 5, 5);
  writeFileSync(join(other, ".env"), "");
  const nested = fileTree(Object.fromEntries(Object.entries(SHIPPED).map(([path, text]) => [`.agents/${path}`, text])));
  chmodSync(join(nested, ".agents/skills/one/tool"), 0o775);

  const reference = registry.ref("same");
  const pinned = await succeed(["publish", wholeAgent(0o755), reference]);
  expect(await succeed(["publish", other, reference, "--dry-run"], { env: { TZ: "Asia/Tokyo", KEY: "x" } })).toBe(
    pinned,
  );
  expect(await succeed(["publish", reference, "--dry-run"], { cwd: nested })).toBe(pinned);
});

test("a version takes the same content again, and no other", async () => {
  const { succeed, fail } = user();
  const [folder, reference] = [fileTree({ "SKILL.md": skill("fixed", "1.0.0+b7") }), registry.ref("fixed")];
  const pinned = await succeed(["publish", folder, reference]);
  expect(await succeed(["publish", folder, reference])).toBe(pinned);
  writeFileSync(join(folder, "more.md"), "More.");
  expect(await fail(["publish", folder, reference])).toContain("already published with other content");
  expect(await succeed(["pull", reference])).toBe(pinned);
});

const TOKEN = `ghp_${"A1b2C3".repeat(6)}`;
test.each([
  ["no version", { "AGENTS.md": "Be brief." }, /has no version/],
  ["a version that is not semver", { "AGENTS.md": agent("a", "soon") }, /"soon"/],
  ["a warning", { "AGENTS.md": agent("a"), "skills/b/SKILL.md": "No frontmatter." }, /skills\/b\/SKILL\.md:1: /],
  ["a skill's warning", { "SKILL.md": skill("Bad Name", "1.0.0") }, /SKILL\.md:2: /],
  ["a token", { "AGENTS.md": agent("a"), "notes/a.md": `\n${TOKEN}` }, /notes\/a\.md:2: .*GitHub token/],
  [
    "a literal transform",
    { ...SHIPPED, "agent.yaml": SHIPPED["agent.yaml"].replace(variable("KEY"), "A1b2C3") },
    /agent\.yaml:4: .*X-Key/,
  ],
  ["an ignored agent.yaml", { ...SHIPPED, ".gitignore": "agent.yaml" }, /Git ignores/],
  [
    "an ignored skill that is not locked",
    { ...SHIPPED, ".gitignore": "one/" },
    /skills\/one\/SKILL\.md:1: Git ignores/,
  ],
  ["a link that leaves", { "SKILL.md": skill("a", "1.0.0"), out: { link: ".." } }, /out:1: .*leaves/],
  ["a local requirement", { "SKILL.md": skill("a", "1.0.0", "requires:\n  skills:\n    b: ../b") }, /local path/],
])("refuses %s, and sends nothing", async (_, files, message) => {
  const origin = await startOrigin([], (_request, response) => response.end(), { tls: false });
  onTestFinished(origin.close);
  const said = await user().fail(["publish", fileTree(files), `oci://127.0.0.1:${origin.port}/a`]);
  expect(said).toMatch(message);
  expect(said).not.toContain("A1b2C3");
  expect(origin.requests).toEqual([]);
});

test.each(["htpasswd", "token"])("with %s, it takes the login that `oras login` stored, and no other", async (auth) => {
  const { host, ref } = await ownRegistry(auth);
  const publish = ["publish", fileTree({ "SKILL.md": skill("a", "1.0.0") }), ref("a")];
  const wrong = user({}, { auths: { [host]: { auth: btoa("author:wrong") }, "other.test": { auth: BASIC } } });
  expect(await wrong.fail(publish)).toContain(`docker login ${host}`);

  const author = user();
  const env = { PATH: process.env.PATH, HOME: author.home };
  await oras(["login", host, "--username", LOGIN.username, "--password", LOGIN.password], { env });
  const pinned = await author.succeed(publish);
  expect(await user().fail(["pull", pinned])).toContain("refused access");
  expect(await user({ DOCKER_CONFIG: join(author.home, ".docker") }).succeed(["pull", pinned])).toBe(pinned);
});

test("an identity token from a credential helper publishes, and a public package needs no login", async () => {
  const { ref } = await ownRegistry("token");
  const bin = fileTree({
    "docker-credential-own": `#!/bin/sh\necho '{"Username":"<token>","Secret":"${IDENTITY_TOKEN}"}'`,
  });
  chmodSync(join(bin, "docker-credential-own"), 0o755);
  const author = user({ PATH: `${bin}:${process.env.PATH}` }, { credsStore: "own" });
  const pinned = await author.succeed(["publish", fileTree({ "SKILL.md": skill("a", "1.0.0") }), ref("public/a")]);
  expect(await user().succeed(["pull", ref("public/a")])).toBe(pinned);
});

test("reaches a registry over TLS through HTTPS_PROXY, and loopback without it", async () => {
  const { front } = await ownRegistry("token", "registry.test");
  const proxy = await startOrigin([], (_request, response) => response.writeHead(502).end(), { tls: false });
  onTestFinished(proxy.close);
  const tunnels = new Set();
  proxy.server.on("connect", ({ url }, socket) => {
    tunnels.add(url);
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(front.port, "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  const address = `http://127.0.0.1:${proxy.port}`;
  const author = user({ HTTPS_PROXY: address, HTTP_PROXY: address }, { auths: { "registry.test": { auth: BASIC } } });
  const folder = fileTree({ "SKILL.md": skill("a", "1.0.0") });
  const env = { NODE_EXTRA_CA_CERTS: join(fileTree({ "ca.pem": (await testAuthority()).certificate }), "ca.pem") };

  expect(await author.fail(["publish", folder, "oci://registry.test/a"])).toContain("NODE_EXTRA_CA_CERTS");
  await author.succeed(["publish", folder, "oci://registry.test/a"], { env });
  await author.succeed(["publish", folder, registry.ref("direct")]);
  expect([[...tunnels], proxy.requests]).toEqual([["registry.test:443"], []]);
});
