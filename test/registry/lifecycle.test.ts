import { appendFileSync, chmodSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fileTree } from "../support/file-tree.ts";
import { BASIC, oras, startRegistry } from "../support/registry.ts";
import { agent, contentsOf, obedientVariables, skill, user } from "./fixtures.ts";

const words = (word) => fileTree({ "SKILL.md": skill("words", "1.0.0"), word: `#!/bin/sh\necho ${word}` });

test.each(["none", "htpasswd", "token"])("auth %s: publish, install, run, and hold a moved tag", async (auth) => {
  const registry = await startRegistry(auth);
  onTestFinished(registry.close);
  const { ref, host } = registry;
  const model = await obedientVariables();
  const newcomer = () => user(model, { auths: { [host]: { auth: BASIC } } });
  const author = newcomer();

  const greet = fileTree({
    "SKILL.md": skill("greet", "1.2.0", `requires:\n  skills:\n    words: ${ref("words")}#^1.0`),
    greet: "#!/bin/sh\n/skills/words/word",
  });
  await author.succeed(["publish", words("reviewed"), ref("words")]);
  await author.succeed(["publish", greet, ref("greet")]);
  const cwd = fileTree({ "AGENTS.md": agent("host"), ".gitignore": "skills/\n" });
  await author.succeed(["add", `${ref("greet")}#^1.0`], { cwd });
  await author.succeed(["publish", ref("host")], { cwd });
  const locked = contentsOf(cwd);

  await author.succeed(["publish", words("swapped"), ref("staging")]);
  const env = { PATH: process.env.PATH, HOME: author.home };
  await oras(["cp", `${host}/staging:1.0.0`, `${host}/words:1.0.0`], { env });
  await author.succeed(["pull", ref("words:1.0.0")]);
  expect(readFileSync(join(author.home, "words/word"), "utf8")).toContain("swapped");

  rmSync(join(cwd, "skills"), { recursive: true });
  expect(await author.fail(["publish", ref("other")], { cwd })).toContain("is not installed");
  const colleague = newcomer();
  await colleague.succeed(["install", "--frozen"], { cwd });
  expect(contentsOf(cwd)).toEqual(locked);
  expect(await colleague.succeed(["run", cwd, "$ /skills/greet/greet"])).toBe("reviewed");
  expect(await newcomer().succeed(["run", ref("host:1.0.0"), "$ /skills/greet/greet"])).toBe("reviewed");

  appendFileSync(join(cwd, "skills/words/word"), "\necho more");
  expect(await author.fail(["publish", ref("other")], { cwd })).toContain("was edited");
});

test("an agent takes a local skill along, warnings and all, and its digest is the one that diff gives", async () => {
  const registry = await startRegistry();
  onTestFinished(registry.close);
  const root = fileTree({
    "own/AGENTS.md": agent("own"),
    "own/workspace/start.txt": "start",
    "own/guard.sh": "#!/bin/sh\n",
    "own/hooks.json": JSON.stringify({
      guard: { pre_tool_execution: [{ matcher: "*", hooks: [{ type: "command", command: "/.agents/guard.sh" }] }] },
    }),
    "loose/SKILL.md": "---\nname: loose\n---\nIt has no description.",
  });
  const cwd = join(root, "own");
  chmodSync(join(cwd, "guard.sh"), 0o755);
  const { succeed } = user(await obedientVariables());
  await succeed(["add", "../loose"], { cwd });
  const pinned = await succeed(["publish", registry.ref("own")], { cwd });
  rmSync(join(root, "loose"), { recursive: true });

  expect(await succeed(["run", pinned, "$ ls /skills/; cat /workspace/start.txt"])).toBe("loose\nstart");
  const digest = (await registry.manifest("own", "1.0.0")).annotations["berth.agent.digest"];
  expect(JSON.parse(await succeed(["diff", pinned, cwd, "--json"]))).toEqual({ from: digest, to: digest, changes: [] });
});
