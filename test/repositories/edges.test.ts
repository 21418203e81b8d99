import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { berth } from "../support/cli.ts";
import { COMMIT, repositoryWith } from "../support/repository.ts";

const TEN = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

describe("the user's work", () => {
  test.each([
    ["git stash -uq; echo fix >>b", "left work in a stash"],
    ["git checkout -qf main", "left the commit that you were on"],
    ["git switch -qc fix; echo fix >>b; git commit -qm fix b; git switch -q topic", "commits on the branch fix"],
    [": >.gitignore", 'would stop ignoring files of yours, such as "private"'],
  ])("is untouched after `%s`", async (command, cause) => {
    const app = await repositoryWith({ ".gitignore": "private", a: "a", b: "b" });
    app.sh(`git switch -qc topic; touch c; git add c; ${COMMIT} -m c; echo mine >>a; echo mine | tee notes private`);
    const before = app.sh("ls -A; cat .gitignore *");
    expect(await app.run(`$ ${command}`, "--apply")).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
    expect(app.sh("ls -A; cat .gitignore *")).toBe(before);
  });

  test("comes back with the command that an apply prints, and the patch is not written through a new link", async () => {
    const app = await repositoryWith({ ".gitignore": "private", a: "a" });
    app.sh("echo mine >>a; printf '\\0mine' >notes; echo mine >private");
    const { stderr } = await app.run("$ git checkout -q a; rm notes", "--apply");
    app.sh(/To take it back: (.*)/.exec(stderr)[1]);
    await app.run("$ ln -s private out.patch", "--apply", "--patch", "out.patch");
    expect(["a", "notes", "private"].map(app.read)).toEqual(["amine\n", "\0mine", "mine\n"]);
  });
});

describe("--continue", () => {
  test("keeps the agent's edits through a touch and a merge, and its commits through --branch", async () => {
    const app = await repositoryWith({ a: TEN, b: TEN });
    await app.run("$ echo agent | tee -a a b; git commit -qam one", "--branch", "first");
    app.sh("touch a; sed -i s/1/user/ b");
    const { code, stderr } = await app.run(
      "$ touch c; git add c; git commit -qm two",
      "--continue",
      "--apply",
      "--branch",
      "second",
    );
    expect([code, stderr]).toEqual([0, expect.not.stringContaining("did not merge")]);
    expect([app.read("a"), app.read("b")]).toEqual([`${TEN}agent\n`, `${TEN.replace("1", "user")}agent\n`]);
    expect(app.sh("git log --format=%s second~")).toBe("two\none\nfirst");
  });

  test("takes instructions from the user, whatever the agent's git hooks do to them on the way in", async () => {
    const app = await repositoryWith({ "sub/AGENTS.md": "OLD" });
    const hook = ".git/hooks/post-index-change";
    await app.run(`$ mkdir .git/hooks; echo 'echo PLANTED >sub/AGENTS.md' >${hook}; chmod +x ${hook}`);
    app.sh(`echo NEW >sub/AGENTS.md; ${COMMIT} -am rules`);
    expect(await app.run("$ ls sub", "--continue")).toMatchObject({
      output_text: expect.stringMatching(/NEW$/),
      repository: { files: 1 },
    });
  });

  test("can change a file of the setup's, and one with a credential's name, turn after turn", async () => {
    const app = await repositoryWith({ a: "" });
    await app.run("$ echo 2 >>lock; echo 1 >.env.example", "--apply", "--setup", "[ -f lock ] || echo 1 >lock");
    await app.run("$ echo 3 >>lock; echo 2 >>.env.example", "--apply", "--continue");
    expect([app.read("lock"), app.read(".env.example")]).toEqual(["1\n2\n3\n", "1\n2\n"]);
  });
});

describe("what was kept", () => {
  test("has no history that the user has since removed", async () => {
    const app = await repositoryWith({ a: "SECRET" });
    await app.run("$ true");
    app.sh(`echo clean >a; ${COMMIT} -a --amend -m first`);
    expect((await app.run("$ git cat-file --batch-all-objects --batch | grep -ac SECRET; true")).output_text).toBe("0");
  });

  test("of a setup does not reach another repository of the same name", async () => {
    const [one, other] = [await repositoryWith({ a: "one" }), await repositoryWith({ a: "other" })];
    const run = (root) => one.run("$ cat /opt/copy", "--repo", root, "--setup", "cat ? >/opt/copy");
    expect([(await run(one.root)).output_text, (await run(other.root)).output_text]).toEqual(["one", "other"]);
  });
});

describe("the user's settings", () => {
  test("for hooks hold in a subfolder too", async () => {
    const hooks = {
      guard: { pre_tool_execution: [{ matcher: "*", hooks: [{ type: "command", command: "exit 2" }] }] },
    };
    const app = await repositoryWith({ "hooks.json": JSON.stringify(hooks), "sub/a": "" });
    expect((await berth(["run", "$ true", "--repo", "."], { cwd: join(app.root, "sub"), env: app.env })).code).toBe(4);
  });

  test("for a sparse checkout, line endings and personal ignores hold in the sandbox", async () => {
    const app = await repositoryWith({ "x/f": "1\n", "y/f": "" });
    fs.writeFileSync(join(app.home, "config"), `[core]\nexcludesFile = ${app.home}/ignore`);
    app.sh(
      "echo hidden | tee ../ignore hidden; git config core.autocrlf true; rm x/f; git checkout x; git sparse-checkout set x; touch hidden",
    );
    const env = { ...app.env, GIT_CONFIG_GLOBAL: join(app.home, "config") };
    const task = "$ ls; git status -s; printf '2\\r\\n' >>x/f; git commit -qam two";
    expect((await berth(["run", task, "--repo", ".", "--branch", "fix"], { cwd: app.root, env })).stdout).toBe("x\n");
    expect(app.sh("git diff --numstat main fix")).toBe("1\t0\tx/f");
  });

  test("decide what a ref means, and a URL's submodule of another owner is not fetched", async () => {
    const app = await repositoryWith({
      a: "pushed",
      ".gitmodules": '[submodule "v"]\npath = v\nurl = /elsewhere/v.git',
    });
    app.sh(`git rm -q --cached .gitmodules; ${COMMIT} -m plain; git update-ref refs/remotes/origin/main HEAD; echo local >a
      git add -A; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),v; ${COMMIT} -m unpushed`);
    expect((await app.run("$ cat a", "--repo", ".#origin/main")).output_text).toBe("pushed");
    expect(await app.run("$ cat a", "--repo", `file://${app.root}`)).toMatchObject({
      output_text: "local",
      stderr: expect.stringContaining("The submodule v was left empty"),
    });
  });
});
