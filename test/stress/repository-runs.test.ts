import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { COMMIT, repositoryWith } from "../support/repository.ts";

const lines = (first, last) => `${first}\n2\n3\n4\n5\n6\n7\n8\n${last}\n`;

describe("what goes in", () => {
  test("is the repository as git sees it, and nothing of the host's", async () => {
    const app = await repositoryWith({ ".gitignore": "*.log\nsecret", a: "1", gone: "1", "run.sh": "", "lib/x": "" });
    app.sh(`chmod +x run.sh; ln -s /etc/passwd link; echo kept >kept.log; git add -f run.sh link kept.log
      git init -q ../sub; (cd ../sub; echo inner >file; git add .; ${COMMIT} -m inner)
      git -c protocol.file.allow=always submodule -q add ../sub sub; ${COMMIT} -m second; git tag v1; git switch -qc topic
      echo STASHED >secret; git stash -qa; echo IGNORED >secret; echo TOKEN=1 >.env
      echo 2 >a; rm gone; echo new >staged; git add staged; touch untracked sub/dirty
      git config remote.origin.url https://user:PASSWORD@git.test/app; echo HOOK >.git/hooks/pre-commit`);
    const look =
      "git status -sb | grep -v .env; git log --format='%H %D %s'; git -C sub log --format=%H; stat -c '%a %N' run.sh link";
    const leaks =
      "(git cat-file --batch-all-objects --batch; find . -type f -exec cat {} +) | grep -acE 'STASHED|IGNORED|TOKEN|PASSWORD|HOOK'";
    const { output_text, stderr } = await app.run(
      `$ pwd; ${look}; cat kept.log sub/file; ${leaks}; git fsck --no-dangling`,
    );
    expect(output_text).toBe(`/workspace/app\n${app.sh(look)}\nkept\ninner\n0`);
    expect(stderr).toMatch(/1 left out as credentials: \.env.*files are unchanged/s);

    app.sh(
      `git rm -qf kept.log; echo 3 >a; rm untracked; ${COMMIT} -am third; git branch -qD main; git branch main/next`,
    );
    expect((await app.run(`$ ${look}; cat a; ls *.log 2>/dev/null || true`)).output_text).toBe(`${app.sh(look)}\n3`);
  });

  test("has instructions, nested ones and skills as they were supplied, and guards see where a relative path leads", async () => {
    const app = await repositoryWith({
      "CLAUDE.md": "TOP RULE",
      "web/AGENTS.md": "WEB RULE",
      "web/CLAUDE.md": "UNUSED",
      "api/CLAUDE.md": "API RULE",
      ".claude/skills/deploy/SKILL.md": "---\nname: deploy\ndescription: Ships it.\n---\nSKILL BODY",
      "../agent/AGENTS.md": "OWN RULE",
      "../agent/hooks.json": JSON.stringify({
        guard: {
          pre_tool_execution: [
            { matcher: "write_file", hooks: [{ type: "command", command: "! grep -q /workspace/app/locked" }] },
          ],
        },
      }),
    });
    const first = await app.run(
      '$ for f in $(git ls-files) AGENTS.md; do echo PLANTED >$f; done\n! write_file {"path":"locked","content":""}',
      "../agent",
    );
    expect(first.denials).toHaveLength(1);
    const task = '! list_files {"path":"web"}\n$ cd api && true\n$ ls web >/dev/null\n! use_skill {"name":"deploy"}';
    const { output_text } = await app.run(task, "../agent", "--continue");
    expect(output_text.match(/\w+ RULE|UNUSED|PLANTED|SKILL BODY/g)).toEqual(["WEB RULE", "API RULE", "SKILL BODY"]);
    const [{ content: system }] = app.model.requests.at(-1).messages;
    expect(system).toMatch(
      /^OWN RULE\n\nTOP RULE\n.*\/workspace\/app.*only these hosts: registry.npmjs.org.*Ships it/s,
    );
    expect(system).not.toContain("PLANTED");
  });

  test("can be a ref of another place, and a blocked host comes with its flag", async () => {
    const app = await repositoryWith({ "AGENTS.md": "TOP RULE", a: "old" });
    app.sh(`git tag v1; echo new >a; ${COMMIT} -am second`);
    const { output_text, stderr } = await app.run(
      "$ cat a; curl -s http://other.test >/dev/null",
      "--repo",
      `file://${app.root}#v1`,
    );
    expect([output_text, stderr]).toEqual(["old", expect.stringContaining("add: --allow other.test")]);
    expect(app.model.requests.at(-1).messages[0].content.match(/TOP RULE/g)).toHaveLength(1);
  });

  test("a run that could not hand its work back is refused before it starts", async () => {
    const app = await repositoryWith({ a: "" });
    const refusals = [
      [["--repo", ".."], "is not in a git repository"],
      [["--repo", ".#main", "--apply"], "--apply needs a working tree"],
      [["--branch", "main"], "exists already"],
      [["--patch", "no/such"], "Cannot write the patch"],
    ];
    for (const [flags, cause] of refusals) {
      expect(await app.run("$ true", ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
    }
    expect(app.model.requests).toEqual([]);
  });
});

describe("what comes out", () => {
  test("is a patch for git apply and a branch, with all that changed but what git ignores", async () => {
    const app = await repositoryWith({
      ".gitignore": "*.log\nbuild/",
      a: "1\n",
      moved: "same\n",
      gone: "x\n",
      bin: "\0a",
      "to link": "1",
    });
    app.sh("echo mine >mine; git add mine");
    const task = `$ echo 2 >a; ${COMMIT} -m "By the agent" a; mv moved é; rm gone; ln -sf a "to link"; chmod +x a; head -c 5000 /dev/urandom >>bin; printf '\\0' >new.bin; touch empty x.log forced.log; git add -f forced.log; mkdir build; touch build/x; sha1sum bin`;
    const { code, stderr, output_text, environment_id } = await app.run(
      task,
      "--patch",
      "../out.patch",
      "--branch",
      "fix",
    );
    expect([code, stderr]).toEqual([0, expect.stringMatching(/ a +\| +2 \+-.*9 files changed.*Made the branch fix/s)]);
    expect(app.sh("git status -s; git branch --show-current")).toBe("A  mine\nmain");
    const patch = app.read("../out.patch");
    expect(patch).toContain('rename from moved\nrename to "\\303\\251"');
    expect((await app.berth("envs", "patch", environment_id)).stdout).toBe(patch);

    app.sh("git rm -qf mine; git apply --index ../out.patch");
    expect(app.sh("sha1sum bin; LC_ALL=C ls; git diff fix; stat -c '%a %N' a to*")).toBe(
      `${output_text}\na\nbin\nempty\nforced.log\nnew.bin\nto link\né\n755 'a'\n777 'to link' -> 'a'`,
    );
    expect(app.sh("git log --format=%s fix~; git fsck --no-dangling")).toBe("By the agent\nfirst");
  });

  test("--continue keeps the work that was not applied, and takes up the user's own", async () => {
    const app = await repositoryWith({ a: "a", b: "b", both: "both" });
    await app.run("$ printf A >a; printf agent >both; touch new");
    app.sh("printf B >b; printf user >both");
    const second = await app.run("$ cat a b both; touch later", "--continue", "--apply");
    expect(second).toMatchObject({ output_text: "ABuser", stderr: expect.stringMatching(/sandbox has yours: both\n/) });
    expect(JSON.stringify(app.model.requests.at(-1).messages)).toMatch(/changed outside the sandbox \(2\)/);
    expect(app.sh("cat a b both; echo; ls")).toBe("ABuser\na\nb\nboth\nlater\nnew");

    app.sh(`rm new; git add -A; ${COMMIT} -m applied`);
    const third = await app.run("$ ls; git status -s; git log --format=%s", "--continue");
    expect(third).toMatchObject({ output_text: "a\nb\nboth\nlater\napplied\nfirst", repository: { files: 0 } });
    // An undo takes the files back past the user's edits, and the patch must not take those for the agent's.
    await app.berth("runs", "undo", second.previous_interaction_id);
    expect((await app.berth("envs", "patch", third.environment_id)).stdout).toBe("");
  });

  test("--apply merges with edits made meanwhile, and on a conflict changes nothing and names the patch", async () => {
    const app = await repositoryWith({ a: lines(1, 9), moved: lines(1, 8) });
    const meanwhile = async (script, task) => {
      const seen = app.model.requests.length;
      const running = app.run(`$ sleep 0.3; ${task}`, "--apply");
      await expect.poll(() => app.model.requests.length, { interval: 5 }).toBeGreaterThan(seen);
      app.sh(script);
      return running;
    };
    expect(await meanwhile("sed -i s/1/user/ a moved", "sed -i s/9/agent/ a; mv moved there")).toMatchObject({
      code: 0,
    });
    expect([app.read("a"), app.read("there")]).toEqual([lines("user", "agent"), lines("user", 8)]);

    const { code, stderr, repository } = await meanwhile("sed -i s/user/mine/ a", "sed -i s/user/theirs/ a; touch new");
    expect([code, stderr]).toEqual([1, expect.stringContaining('"a": you both changed the same lines')]);
    expect([app.sh("ls -A"), app.read("a")]).toEqual([".git\na\nthere", lines("mine", "agent")]);
    expect([stderr.includes(repository.patch), fs.readFileSync(repository.patch, "utf8")]).toEqual([
      true,
      expect.stringContaining("+theirs"),
    ]);
  });

  test("neither the repository's config and attributes nor the agent's run a program on the host", async () => {
    const app = await repositoryWith({ a: lines(1, 9), ".gitattributes": "* filter=x diff=x merge=x" });
    const trap = join(app.home, "trap");
    fs.writeFileSync(trap, `#!/bin/sh\necho "$@" >>${app.home}/ran; cat`, { mode: 0o755 });
    const keys =
      "core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand filter.x.clean filter.x.smudge filter.x.process diff.x.textconv diff.external merge.x.driver";
    const plant = `for key in ${keys}; do git config $key ${trap}; done; mkdir -p .git/hooks; for hook in reference-transaction post-index-change post-checkout; do ln -s ${trap} .git/hooks/$hook; done`;
    app.sh(`echo 0 >>a; git add a; echo 1 >>a; ${plant}`);
    const { code } = await app.run(`$ sed -i s/2/agent/ a; ${plant}`, "--apply", "--branch", "fix");
    expect([code, app.read("a"), fs.existsSync(join(app.home, "ran"))]).toEqual([
      0,
      expect.stringContaining("agent"),
      false,
    ]);
  });

  test("a commit with git's own folder in it makes no branch, and a file there is not applied", async () => {
    const app = await repositoryWith({ a: "" });
    const tree = "$(printf '100644 blob %s\\t.GiT\\n' $(git rev-parse HEAD:a) | git mktree)";
    const commit = (tree) =>
      `git update-ref HEAD $(git -c user.name=t -c user.email=t@test commit-tree -m x -p HEAD ${tree})`;
    const task = `$ ${commit(tree)}; ${commit("$(git write-tree)")}; mkdir .GIT; touch .GIT/config b`;
    const { code, stderr } = await app.run(task, "--apply", "--branch", "fix");
    expect([code, stderr]).toEqual([1, expect.stringMatching(/hasDotgit.*".GIT\/config": its path leads/s)]);
    expect(app.sh("ls -A; git branch")).toBe(".git\na\n* main");
  });
});
