import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { berth, modelVariables } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { API_KEY, startServer } from "./support/server.ts";

const model = await mockCompatibleServer(obeyChat);
afterAll(() => model.close());

function terminal() {
  const data = dataFolder();
  onTestFinished(data.remove);
  const cwd = fileTree({ "AGENTS.md": "Obey.", "workspace/notes": "a\n" });
  const env = { BERTH_DATA_DIR: data.path, ...modelVariables(model) };
  return (args, more = {}) => berth(args, { cwd, env, ...more });
}

test("a run ends with its changes and the commands that show and undo them, and a branch runs with another model", async () => {
  const cli = terminal();
  const { stderr } = await cli([
    "run",
    "$ echo b >>/workspace/notes\n$ touch /tmp/scratch $'/workspace/two\\nlines\\e[2J'",
  ]);
  const [, id] = /\nUndo: berth runs undo (\S+)\n/.exec(stderr);
  expect(stderr).toContain(
    `Files: 2 added, 1 modified\n  modified /workspace/notes\n  added    "/workspace/two\\nlines\\u001b[2J"\n  added    /tmp/scratch\nSee:  berth runs diff ${id}\n`,
  );
  expect((await cli(["runs", "diff", id, "--to", "1"])).stdout).toMatch(
    /^diff --git a\/workspace\/notes .*\n a\n\+b\n$/s,
  );

  const branch = await cli(["runs", "branch", id, "--step", "1", "--model", "compatible/other", "$ ls /workspace"]);
  expect([branch.code, branch.stdout, model.requests.at(-1).model]).toEqual([0, "notes\n", "other"]);

  const undo = await cli(["runs", "undo", id]);
  expect(undo.stderr).toMatch(
    /as it was before the run.\nFiles: 1 modified, 2 deleted\n.*To take this back: berth runs undo undo_/s,
  );
  expect((await cli(["runs", "checkpoints", /undo_\w+/.exec(undo.stderr)[0]])).stdout).toMatch(
    /^step 1\n {2}deleted {2}\/tmp\/scratch\n/,
  );
});

test("in a chat, /diff shows the last turn that changed a file, each /undo goes a turn back, and /redo forward", async () => {
  const lines = [
    "$ echo 1 >/f",
    "$ echo 2 >>/f",
    "hello",
    "/diff",
    "/undo",
    "/undo",
    "/undo",
    "/redo",
    "$ cat /f",
    "/redo",
  ];
  const { code, stdout, stderr } = await terminal()(["chat"], { stdin: lines.join("\n") });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/@@ -1 \+1,2 @@\n 1\n\+2\n1\n$/)]);
  expect(stderr).toMatch(/modified \/f.*deleted {2}\/f.*No turn has changed.*added {4}\/f.*no undo to take back/s);
  expect(JSON.stringify(model.requests.at(-1).messages)).toMatch(/as it was at the start of the task.{1,6}echo 2/);
});

test("a chat that is taken up again knows which turns are undone", async () => {
  const berth = terminal();
  await berth(["chat"], { stdin: "$ touch /a\n$ touch /b\n$ touch /c\n/undo\n/undo" });
  const { stderr } = await berth(["chat", "--continue"], { stdin: "/undo" });
  expect(stderr).toMatch(/Files: 1 deleted\n {2}deleted {2}\/a\n/);
});

test("after an undo, the agent keeps its earlier edits to its own files, and gets the folder's later ones again", async () => {
  const folder = fileTree({
    "AGENTS.md": "Obey.",
    "skills/s/SKILL.md": "Notes.",
    "skills/s/memory": "0",
    "skills/s/tool": "old",
  });
  const berth = terminal();
  const turn = async (task, ...flags) => JSON.parse((await berth(["run", folder, task, "--json", ...flags])).stdout);
  const first = await turn("$ printf 1 >>/skills/s/memory\n$ printf 2 >>/skills/s/memory");
  writeFileSync(join(folder, "skills/s/tool"), "newer");
  await turn("$ touch /junk", "--continue");
  await berth(["runs", "undo", first.id, "--step", "1"]);
  expect((await turn("$ cat /skills/s/{memory,tool}", "--continue")).output_text).toBe("01newer");
});

test("on a server, a branch can be left to run, and a refusal has the exit code 2", async () => {
  const server = await startServer();
  onTestFinished(server.close);
  const cli = (...args) => berth(["runs", ...args], { env: { BERTH_SERVER: server.url, BERTH_API_KEY: API_KEY } });
  const { id } = await server.run("$ echo 1 >/f");
  const { stdout } = await cli("branch", id, "--step", "1", "--detach", "$ cat /f");
  expect((await server.ended(stdout.trim())).steps.at(-1).content[0].text).toBe("1");
  expect(await cli("undo", id, "--step", "2")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("from 0 to 1"),
  });
});
