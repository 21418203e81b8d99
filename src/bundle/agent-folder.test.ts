// biome-ignore-all lint/suspicious/noTemplateCurlyInString: agent.yaml has placeholders of the same form
import { execFileSync } from "node:child_process";
import { utimesSync } from "node:fs";
import { basename, join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { loadAgentFolder } from "./agent-folder.ts";

const skill = (name: string) => `---\nname: ${name}\ndescription: Does it.\n---\nSteps.\n`;
const empty = (...names: string[]) => Object.fromEntries(names.map((name) => [name, ""]));

async function load(entries: Parameters<typeof fileTree>[0], folder = ".", variables = {}) {
  const agent = await loadAgentFolder(join(fileTree(entries), folder), variables);
  return {
    ...agent,
    paths: agent.files.map(({ path }) => path.replace("/.agents/", "")),
    skills: agent.bundle.skills.map(({ name }) => name),
    findings: agent.bundle.findings.map(
      ({ file, line, severity, message }) => `${file}:${line} ${severity} ${message}`,
    ),
  };
}

test("a flat folder is mounted without its secrets, tests and manifest", async () => {
  const agent = await load({
    ...empty("AGENTS.md", "agent.yaml", "hooks.json", "requirements.txt", "workspace/a.txt", "workspace/tests/b"),
    ...empty(".env", ".env.local", ".git/config", "tests/recording.json", "workspace/x/.ENV", "workspace/x/.git"),
  });
  expect(agent.paths).toEqual([
    "AGENTS.md",
    "hooks.json",
    "requirements.txt",
    "/workspace/a.txt",
    "/workspace/tests/b",
  ]);
  expect(agent.name).toBe(basename(agent.root));
});

test.each([".", ".agents"])("of a project only the agent's own files are mounted (given %s)", async (folder) => {
  const files = {
    ...empty("src/main.ts", "AGENTS.md", ".agents/tests/a"),
    ".agents/skills/a/SKILL.md": skill("b"),
    "agent.yaml": "id: ${A}-${B}-${C}",
    ".env": "\ufeffA=outer\r\nexport B='outer'\r\n",
    ".agents/.env": "B=inner",
  };
  const agent = await load(files, folder, { A: "shell", C: "shell" });
  expect(agent).toMatchObject({ paths: ["skills/a/SKILL.md", "AGENTS.md"], name: "outer-inner-shell" });
  expect(agent.dotenv).toEqual({ A: "outer", B: "inner" });
  expect(agent.findings).toEqual([expect.stringMatching(/^\.agents\/skills\/a\/SKILL.md:2 warning/)]);
});

test("refuses what is not an agent, and the home folder even with an AGENTS.md", async () => {
  await expect(load(empty("notes.txt"))).rejects.toThrow(/not an agent.*berth init/);
  await expect(load({}, "missing")).rejects.toThrow(/not a folder/);
  await expect(load({ "a/.agents": { link: "../b" }, "b/AGENTS.md": "" }, "a")).rejects.toThrow(/leaves the project/);
  const home = fileTree(empty("AGENTS.md", ".ssh/key"));
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(loadAgentFolder(home, {})).rejects.toThrow(/whole home folder/);
});

test("scripts become executable, and files keep their times", async () => {
  const root = fileTree({ "AGENTS.md": "Rules.", "run.sh": "#!/bin/sh\n" });
  utimesSync(join(root, "run.sh"), 1000, 2000);
  const [text, script] = (await loadAgentFolder(root, {})).files;
  expect([text.mode & 0o111, script.mode & 0o111, script.modifiedMs, script.size]).toEqual([0, 0o111, 2_000_000, 10]);
});

test.each([
  [".agents/skills", "../shared"],
  [".agents/skills/a", "../../shared/a"],
  [".agents/skills/a/SKILL.md", "../../../shared/a/SKILL.md"],
])("follows a link at %s, also to an ignored skill", async (path, link) => {
  for (const ignored of ["", "shared/"]) {
    const agent = await load({ [path]: { link }, "shared/a/SKILL.md": skill("a"), ".gitignore": ignored });
    expect(agent).toMatchObject({
      skills: ["a"],
      findings: [],
      files: [{ source: `${agent.root}/shared/a/SKILL.md` }],
    });
  }
});

test.each([
  ["missing", "dangles"],
  ["link", "dangles or loops"],
  ["../../outside", "leaves the project"],
  ["..", "cycle"],
  ["../.env.local", "never mounted"],
  ["../.git", "never mounted"],
  ["../.git/config", "never mounted"],
  ["../agent.yaml", "never mounted"],
  ["../tests/a", "never mounted"],
  ["../keys.txt", "never mounted"],
  ["../private/key", "git ignores"],
  ["../private", "git ignores"],
])("names and leaves out a link to %s", async (link, reason) => {
  const agent = await load(
    {
      ...empty("outside", "a/.env.local", "a/keys.txt", "a/.git/config", "a/agent.yaml", "a/tests/a", "a/private/key"),
      "a/.env": { link: "keys.txt" },
      "a/.gitignore": "private/",
      "a/workspace/link": { link },
    },
    "a",
  );
  expect(agent.paths).toEqual([".gitignore"]);
  expect(agent.findings).toEqual([expect.stringMatching(new RegExp(`^workspace/link:1 warning .*${reason}`))]);
});

test("ends a cycle of two links, and refuses links that multiply", async () => {
  const agent = await load({ "AGENTS.md": "", "a/b": { link: "../b" }, "b/a": { link: "../a" } });
  expect(agent.findings).toEqual([
    expect.stringMatching(/^a\/b\/a:1.*cycle/),
    expect.stringMatching(/^b\/a\/b:1.*cycle/),
  ]);
  const levels = Array.from({ length: 400 }, (_, n) => [`d${n % 10}/l${n}`, { link: `../d${(n % 10) + 1}` }]);
  const leaves = empty(...Array.from({ length: 500 }, (_, n) => `d10/.env${n}`));
  await expect(load({ "AGENTS.md": "", ...leaves, ...Object.fromEntries(levels) })).rejects.toThrow(/100000 entries/);
});

test("losing AGENTS.md, hooks.json or agent.yaml is an error", async () => {
  const files = {
    "a/.gitignore": "hooks.json",
    "a/AGENTS.md": { link: "gone" },
    "a/agent.yaml": { link: "../b.yaml" },
  };
  const { findings } = await load({ ...files, ...empty("a/hooks.json", "b.yaml") }, "a");
  expect(findings.map((each) => each.split(" ", 2).join(" "))).toEqual([
    "AGENTS.md:1 error",
    "agent.yaml:1 error",
    "hooks.json:1 error",
  ]);
});

test.each([
  ["agent.json", '{"name": "a", "model": "m", "x": 1, "environment": {"network": "disabled"}}', true],
  ["agent.jsonc", '// Ours\n{"name": "a", "tools": ["url_context"]}', true],
  ["agent.toml", '[environment.network]\nallowlist = ["a.test"]', true],
  [".agents/agent.config.yaml", "network: disabled", true],
  ["agent.json", '{"name": "a", "url": "u", "capabilities": {}, "skills": [{"id": "tools", "tools": []}]}', false],
  ["agent.json", '{"network": "mainnet", "environment": "production", "address": "0x1"}', false],
  ["agent.toml", "[agent]\ninterval = 10\ntools = []", false],
])("%s with %j is an error: %s", async (path, text, isError) => {
  const { findings } = await load({ ...empty("AGENTS.md", ".agents/agent.yaml"), [path]: text });
  expect(findings).toEqual(isError ? [expect.stringMatching(`^${path}:1 error .*agent.yaml`)] : []);
});

test("a pulled package has its published files, whatever git ignores, and no others", async () => {
  const published = [".gitignore", "AGENTS.md", "workspace/data/a.csv"];
  const files = { ...empty(...published, "workspace/data/mine.csv"), ".gitignore": "data/" };
  const { paths } = await load({ ...files, ".berth-pulled": published.join("\n") });
  expect(paths).toEqual([".gitignore", "AGENTS.md", "/workspace/data/a.csv"]);
});

test("a named pipe is left out, not waited for", async () => {
  const root = fileTree(empty("AGENTS.md"));
  execFileSync("mkfifo", [join(root, "pipe"), join(root, ".env")]);
  expect((await loadAgentFolder(root, {})).bundle.findings).toMatchObject([{ file: "pipe" }]);
});

test.each(["agents/", "agents/*", "agents/**", "*", "/agents/a"])(
  "an agent in a folder ignored by %s keeps its files, but for those ignored by name",
  async (pattern) => {
    const files = empty(".git/HEAD", "agents/a/AGENTS.md", "agents/a/workspace/b", "agents/a/workspace/key.pem");
    const agent = await load({ ...files, ".gitignore": `*.pem\n${pattern}\n` }, "agents/a");
    expect(agent.paths).toEqual(["AGENTS.md", "/workspace/b"]);
  },
);

test("a catch-all with exceptions still holds", async () => {
  const files = { ...empty(".git/HEAD", ".agents/token.json"), ".agents/skills/a/SKILL.md": skill("a") };
  expect((await load({ ...files, ".gitignore": ".agents/*\n!.agents/skills/" })).paths).toEqual(["skills/a/SKILL.md"]);
});

test.each(["skills/", "skills/*", "skills/**", "skills/team/"])("skills ignored by %s stay", async (pattern) => {
  const agent = await load({
    ".gitignore": `${pattern}\n*.pem\n.venv/`,
    "skills/team/a/SKILL.md": skill("a"),
    "skills/team/a/.gitignore": "cache",
    "skills/team/a/.venv/x/SKILL.md": skill("x"),
    ...empty("skills/team/a/bin/run", "skills/team/a/key.pem", "skills/team/a/cache/b", "skills/team/private.txt"),
  });
  expect(agent.paths).toEqual([
    ".gitignore",
    ...[".gitignore", "SKILL.md", "bin/run"].map((n) => `skills/team/a/${n}`),
  ]);
});

test("what is ignored agrees with git", async () => {
  const pattern = fc
    .tuple(
      fc.constantFrom("", "", "!"),
      fc.constantFrom("", "", "/", "**/", "a/", "*/", "top/"),
      fc.constantFrom("a", "b", "B", "x.log", "*.log", "y", "b/*", "a/**", "[ab]"),
      fc.constantFrom("", "", "/"),
    )
    .map((parts) => parts.join(""));
  const rules = fc.array(pattern, { maxLength: 4 }).map((lines) => lines.join("\r\n"));
  const files = ["", "a/", "b/", "a/a/", "a/b/", "a/b/a/"].flatMap((folder) => [
    `top/${folder}x.log`,
    `top/${folder}y`,
  ]);
  await fc.assert(
    fc.asyncProperty(rules, rules, rules, async (outer, own, inner) => {
      const ignoreFiles = { ".gitignore": outer, "top/.gitignore": own, "top/a/.gitignore": inner };
      const root = fileTree({ ...empty("top/AGENTS.md", ...files), ...ignoreFiles });
      const env = { PATH: process.env.PATH, HOME: root };
      execFileSync("git", ["init", "-q", "--template="], { cwd: root, env });
      const listed = execFileSync("git", ["ls-files", "-o", "--exclude-standard"], { cwd: join(root, "top"), env });
      const { files: mounted } = await loadAgentFolder(join(root, "top"), {});
      expect(mounted.map(({ path }) => path.slice("/.agents/".length)).sort()).toEqual(
        `${listed}`.trim().split("\n").sort(),
      );
    }),
    { seed: 2, numRuns: 100 },
  );
});
