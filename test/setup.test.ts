import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { berth, modelVariables } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { startGitServer } from "./support/git-server.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { inline, startServer } from "./support/server.ts";

const git = await startGitServer();
// With one slot, a setup that kept its environment's sandbox would wait for ever.
const server = await startServer({ egressHosts: git.hosts.join(","), maxSandboxes: 1 });
afterAll(() => Promise.all([server.close(), git.close()]));

const STAMP = "cat /proc/sys/kernel/random/uuid >/opt/stamp";
const agent = (script) => inline("/.agents/AGENTS.md", `---\nsetup: ${JSON.stringify(script)}\n---\nObey.`);
const notes = async ({ id }) =>
  (await server.events(id)).flatMap(({ code, message }) => (code === "setup" ? message : [])).join("\n");

test("a script runs once for a lockfile, a newer commit wins over its result, and no checkpoint shows it", async () => {
  const repository = git.repository("app");
  repository.commit({ "uv.lock": "1\n", main: "old\n", gone: "" });
  const source = { type: "repository", source: repository.url, target: "/workspace/app" };
  // A file that the script named outright would be one of its inputs.
  const script = `mkdir deps; cp uv.lock deps/; echo script | tee -a m*n g*e >ma''de; touch own.lock; ${STAMP}`;
  const environment = { sources: [agent(script), source] };
  const look = "$ cd /workspace/app; echo $(cat /opt/stamp deps/uv.lock main made) $(ls gone 2>/dev/null)";

  const first = await server.run(look, { environment });
  const [stamp] = first.answer.split(" ");
  expect(first.answer).toBe(`${stamp} 1 old script gone`);
  expect(await notes(first)).toMatch(
    /^Running .*\n.* back as given: "\/workspace\/app\/gone", "\/workspace\/app\/main"\.$/,
  );
  expect(await server.runtime.checkpoints.summary("default", first.id)).toMatchObject({ added: 0, modified: 0 });

  repository.commit({ main: "new\n", gone: null, made: "committed\n" });
  const second = await server.run(look, { environment });
  expect([second.answer, await notes(second)]).toEqual([
    `${stamp} 1 new committed`,
    expect.stringMatching(/^The .* kept/),
  ]);

  const next = (input) => server.run(input, { environment: first.environment_id });
  expect(await notes(await next("$ cd /workspace/app; echo 2 >uv.lock; rm -r deps"))).toBe("");
  const changed = await next("$ cat /workspace/app/deps/uv.lock");
  expect([changed.answer, await notes(changed)]).toEqual(["2", expect.stringContaining("in this environment")]);
});

test("a failure shows its output, spends no token and leaves no file", async () => {
  const environment = { sources: [agent("touch /half; seq 20000; echo broken >&2; false | cat; touch /after")] };
  const failed = await server.run("hello", { environment });
  expect([failed.status, failed.usage.total_tokens]).toEqual(["failed", 0]);
  expect(failed.errors[0].message).toMatch(/^The setup script failed with exit code 1.*\n20000\nbroken$/s);
  const { sandbox, leave } = await server.runtime.environments.visit("default", failed.environment_id);
  await expect(sandbox.stat("/half").finally(leave)).rejects.toMatchObject({ code: "ENOENT" });
});

test("--setup takes the place of the agent's script for the conversation, and --out has none of its files", async () => {
  const [model, data] = [await mockCompatibleServer(obeyChat), dataFolder()];
  onTestFinished(() => Promise.all([model.close(), data.remove()]));
  const [cwd, out] = [fileTree({ "AGENTS.md": "---\nsetup: exit 1\n---\nObey." }), fileTree({})];
  const cli = (...args) =>
    berth(["run", ...args], { cwd, env: { BERTH_DATA_DIR: data.path, ...modelVariables(model) } });

  const first = await cli("$ cat /opt/stamp | tee /workspace/work", "--setup", STAMP, "--out", out);
  expect([first.code, first.stderr]).toEqual([0, expect.stringContaining("note: Running the setup script.")]);
  expect(readdirSync(out, { recursive: true }).sort()).toEqual(["workspace", join("workspace", "work")]);
  expect(await cli("$ cat /opt/stamp", "--continue")).toMatchObject({ code: 0, stdout: first.stdout });
});
