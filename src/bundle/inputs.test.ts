import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { withGit } from "../../test/support/git.ts";
import { loadAgentFolder } from "./agent-folder.ts";
import { collectFixture, selectInputs } from "./inputs.ts";

beforeEach(() => {
  vi.stubEnv("HOME", "/nowhere");
  vi.stubEnv("XDG_CONFIG_HOME", "");
});
afterEach(() => vi.unstubAllEnvs());

const empty = (...names) => Object.fromEntries(names.map((name) => [name, ""]));
const KEY = "-----BEGIN EC PRIVATE KEY-----\nabc";

/** The files and links that go in, and what is left out, as `REASON PATH`. */
function select(root, ...names) {
  const paths = names.map((name) => join(root, name));
  const { entries, leftOut, warnings } = selectInputs(paths, join(root, "p/data-folder"));
  return {
    taken: entries
      .filter((each) => each.source || each.target)
      .map(({ path }) => path.replace(/^\/workspace\/(p\/)?/, ""))
      .sort(),
    left: leftOut.map(({ reason, path }) => `${reason} ${relative(root, path).replace(/^p\//, "")}`),
    warnings,
  };
}

test("outside a repository, .gitignore holds and credentials stay, unless they are named", () => {
  const secrets = [
    ".aws/config",
    ".docker/config.json",
    ".env.local",
    ".netrc",
    ".pypirc",
    "a/.npmrc",
    "data-folder/key",
  ];
  const root = fileTree({
    ...empty(...[...secrets, ".environment.yml", "node_modules/a", "x.log"].map((name) => `p/${name}`), "a.csv"),
    "p/.gitignore": Buffer.from("# caf\xe9\n*.log", "latin1"),
    "p/deploy": KEY,
    "p/account.json": JSON.stringify({ private_key: KEY }),
    "p/parser.py": `HEADER = "${KEY}"`,
    "p/out": { link: "../a.csv" },
  });
  const left = [
    ".aws",
    ".docker/config.json",
    ".env.local",
    ".pypirc",
    "a/.npmrc",
    "account.json",
    "data-folder",
    "deploy",
  ];
  expect(select(root, "a.csv", "p/", "./a.csv", "p/.netrc")).toEqual({
    taken: [".environment.yml", ".gitignore", ".netrc", ".netrc", "a.csv", "node_modules/a", "out", "parser.py"],
    left: [...left.map((name) => `credential ${name}`), "ignored x.log"],
    warnings: [],
  });
});

test("a file that may hold a login stays only if it does", () => {
  const logins = {
    ".config/hub": "",
    ".yarnrc.yml": 'npmScopes:\n  team:\n    npmAuthToken: "abc"',
    "auth.json": '{"http-basic": {"a.test": {"password": "abc"}}}',
    "prod.tfvars": 'db_password = "abc"',
    "terraform.tfvars": "",
    "token.json": '{"refresh_token":"abc"}',
  };
  const harmless = {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: Yarn fills in variables of the same form
    "a/.yarnrc.yml": 'nodeLinker: pnp\nnpmAlwaysAuth: true\nnpmAuthToken: "${TOKEN}"\n# npmAuthToken: yours',
    "a/auth.json": '{"title": "Sign in", "forgot": "Forgot your password or name?"}',
    "a/dev.tfvars": 'region = "eu"\npassword = ""',
    "a/terraform.tfvars.example": 'password = "change"',
    "a/token.json": '{"token": {"color": "red"}, "tokenId": "7"}',
    "a/tokenizer.json": '{"unk_token": "?"}',
  };
  const root = fileTree(
    Object.fromEntries(Object.entries({ ...logins, ...harmless }).map(([path, text]) => [`p/${path}`, text])),
  );
  const { taken, left } = select(root, "p");
  expect([taken, left]).toEqual([Object.keys(harmless), Object.keys(logins).map((name) => `credential ${name}`)]);
});

test.each([
  [["a/x", "b/x"], /both be \/workspace\/x/],
  [["missing"], /Cannot read the input .*missing/],
  [["c"], /no file to copy.*c\/\.env/],
])("refuses the inputs %j", (names, message) => {
  expect(() => select(fileTree(empty("a/x", "b/x", "c/.env")), ...names)).toThrow(message);
});

test("a submodule and a worktree have their own tracked files and excludes", () => {
  const root = fileTree({ ...empty("lib/.env.example", "main/.aws/task.json"), "main/.gitignore": "vendor" });
  withGit(
    root,
    `cd lib; git init -q; git add .; git commit -qm a; cd ../main; git init -q; git submodule add -f ../lib vendor/lib
    git add .; git commit -qm a; echo notes >>.git/info/exclude; git worktree add ../p; cd ../p; git submodule update --init
    touch notes .aws/credentials vendor/stray vendor/lib/stray`,
  );
  expect(select(root, "p")).toMatchObject({
    taken: [".aws/task.json", ".gitignore", ".gitmodules", "vendor/lib/.env.example"],
    left: [
      "credential .aws/credentials",
      "git .git",
      "ignored notes",
      "git vendor/lib/.git",
      "ignored vendor/lib/stray",
      "ignored vendor/stray",
    ],
  });
});

test("the user's global ignore file holds, but a folder that is ignored whole goes in when it is named", () => {
  const root = fileTree({
    ...empty("p/a", "p/mine.txt", "p/data/b"),
    "p/data/.gitignore": "*",
    "home/.config/git/ignore": "mine.*",
  });
  withGit(root, "git init -q p");
  vi.stubEnv("HOME", join(root, "home"));
  expect(select(root, "p").taken).toEqual(["a"]);
  expect(select(root, "p/data").taken).toEqual(["data/.gitignore", "data/b"]);
});

test("asking git runs nothing that the repository's config names", () => {
  const root = fileTree({ ...empty("p/.env.example", "p/far/a"), "p/.gitattributes": "* filter=x" });
  withGit(
    join(root, "p"),
    `git init -q; git add .; git commit -qm a; git sparse-checkout set --sparse-index near
    tree=$(git rev-parse HEAD:far); rm .git/objects/$(echo $tree | sed 's,..,&/,')
    printf '#!/bin/sh\\ntouch ${root}/ran' >../run; chmod +x ../run; cp ../run .git/hooks/post-index-change
    git config remote.origin.url ssh://git.test/a; git config remote.origin.promisor true
    for key in core.sshCommand core.pager filter.x.clean core.fsmonitor; do git config $key ${root}/run; done`,
  );
  select(root, "p");
  expect(existsSync(join(root, "ran"))).toBe(false);
});

test("without git, nothing counts as tracked, and that is said", () => {
  const root = fileTree(empty("p/a", "p/.env.example"));
  withGit(root, "cd p; git init -q; git add .");
  vi.stubEnv("PATH", root);
  expect(select(root, "p")).toMatchObject({
    taken: ["a"],
    warnings: [expect.stringContaining("git is not installed")],
  });
});

test("what goes in agrees with git", () => {
  const files = ["", "a/", "a/b/", "é/"].flatMap((folder) => [`${folder}x.log`, `${folder}y`]);
  const patterns = fc.subarray(["*.log", "a/", "b", "/y", "!a/b/y", "é/*", "!x.log"]);
  fc.assert(
    fc.property(patterns, fc.subarray(files), (ignored, tracked) => {
      const root = fileTree({
        ...empty(...["kept", ...files].map((name) => `p/${name}`)),
        "p/.gitignore": ignored.join("\n"),
      });
      const listed = withGit(
        root,
        `cd p; git init -q --template=; git add -f kept ${tracked.join(" ")}; git ls-files -zco --exclude-standard`,
      );
      expect(select(root, "p").taken).toEqual(listed.split("\0").slice(0, -1).sort());
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("an agent's folder gets what git tracks too, but never its own .env, and names an untracked credential", async () => {
  const tracked = ["skills/a/.env.example", "skills/a/data.csv", "workspace/.env.example", "workspace/.npmrc"];
  const root = fileTree({
    ...empty("AGENTS.md", ".env", "workspace/.env", "workspace/.netrc", "workspace/other.csv", ...tracked),
    "skills/a/SKILL.md": "---\nname: a\ndescription: Does it.\n---\nSteps.",
    ".gitignore": "*.csv",
  });
  withGit(root, `git init -q; git add -f .env ${tracked.join(" ")}`);
  const { files, bundle, leftOut } = await loadAgentFolder(root, {});
  expect(files.map(({ path }) => path.replace("/.agents/", ""))).toEqual([
    ...[".gitignore", "AGENTS.md", "skills/a/SKILL.md", "skills/a/data.csv"],
    ...["/workspace/.env.example", "/workspace/.npmrc"],
  ]);
  expect(leftOut.map(({ path }) => path)).toEqual(["skills/a/.env.example", "workspace/.env", "workspace/other.csv"]);
  expect(bundle.findings).toMatchObject([{ file: "workspace/.netrc", message: expect.stringContaining("credential") }]);
  expect(() => collectFixture(join(root, "workspace"))).toThrow(/\.netrc: This looks like a credential/);
});
