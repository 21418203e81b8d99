import fc from "fast-check";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { berth, modelVariables } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { fileTree } from "../support/file-tree.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obeyChat } from "../support/obedient-model.ts";
import { startOrigin } from "../support/origin.ts";
import { inline, startServer } from "../support/server.ts";

let requests = 0;
const registry = await startOrigin(["registry.test"], (_, response) => response.end(`package ${++requests}`));
const server = await startServer({ egressHosts: registry.hosts.join(",") });
const model = await mockCompatibleServer(obeyChat);
afterAll(() => Promise.all([server.close(), registry.close(), model.close()]));

const STAMP = "cat /proc/sys/kernel/random/uuid >/opt/stamp";
const agentsMd = (script, more = "") => `---\nsetup: ${JSON.stringify(script)}\n${more}\n---\nObey.`;
const agent = (script, more?) => inline("/.agents/AGENTS.md", agentsMd(script, more));
const notes = async ({ id }) =>
  (await server.events(id)).flatMap(({ code, message }) => (code === "setup" ? message : [])).join("\n");
const save = (id, base_environment) => server.call("/agents", { body: { id, base_agent: "berth", base_environment } });
async function answer(command, environment, more = {}) {
  const run = await server.run(`$ ${command}`, { environment, ...more });
  expect(run.errors).toBeUndefined();
  return run.answer;
}
function terminal(files) {
  const data = dataFolder();
  onTestFinished(data.remove);
  const cwd = fileTree(files);
  return (...args) => berth(args, { cwd, env: { BERTH_DATA_DIR: data.path, ...modelVariables(model) } });
}

test("runs at once fetch once, and a run with other rules or variables does not get their result", async () => {
  const sources = [agent("curl -fsS https://registry.test/ >/opt/package")];
  const network = { allowlist: [{ domain: "registry.test" }] };
  const all = await Promise.all([1, 2, 3].map(() => answer("cat /opt/package", { sources, network })));
  expect(all).toEqual(["package 1", "package 1", "package 1"]);
  expect(await answer("cat /opt/package", { sources, network, env: { A: "b" } })).toBe("package 2");
  const closed = await server.run("hello", { environment: { sources, network: "disabled" } });
  expect([closed.status, requests]).toEqual(["failed", 2]);
});

test("two processes at once set up once", async () => {
  const cli = terminal({ "AGENTS.md": agentsMd(`sleep 3; ${STAMP}`) });
  const [one, two] = await Promise.all([1, 2].map(() => cli("run", "$ cat /opt/stamp")));
  expect([one.code, two.code, one.stdout]).toEqual([0, 0, two.stdout]);
});

test("a cancel ends the script or the wait for it, and the next turn starts afresh", async () => {
  const sources = [agent("touch /half; sleep 600")];
  const start = async (said) => {
    const run = await server.run("hello", { environment: { sources }, background: true });
    await server.until(run.id, ({ message }) => message?.startsWith(said));
    return run;
  };
  const [running, waiting] = [await start("Running the setup"), await start("Another run")];
  for (const { id } of [waiting, running]) {
    await server.call(`/interactions/${id}/cancel`, { method: "POST" });
    expect((await server.ended(id)).status).toBe("cancelled");
  }
  const again = await server.run("hello", { environment: running.environment_id, background: true });
  await server.until(again.id, ({ message }) => message?.includes("will be kept"));
  await server.call(`/interactions/${again.id}/cancel`, { method: "POST" });
});

test("only the inputs count: named ones, or else lockfiles and the files that the script names", async () => {
  const stamp = (own, files) =>
    answer("cat /opt/stamp", { sources: [own, ...Object.entries(files).map((each) => inline(...each))] });
  const listed = agent(STAMP, "setup_inputs: ['workspace/a b/', '/workspace/**/*.in']");
  const files = { "/workspace/a b/c": "1", "/workspace/x/y/z.in": "1", "/workspace/uv.lock": "1" };
  const first = await stamp(listed, files);
  expect(await stamp(listed, { ...files, "/workspace/uv.lock": "2" })).toBe(first);
  for (const path of ["/workspace/a b/c", "/workspace/x/y/z.in", "/root/.npmrc"]) {
    expect(await stamp(listed, { ...files, [path]: "2" })).not.toBe(first);
  }
  expect(await notes(await server.run("hello", { environment: { sources: [listed] } }))).toMatch(
    /no file matches .*a b/,
  );

  const named = agent("sh /.agents/setup.sh");
  const usual = { "/.agents/setup.sh": STAMP, "/workspace/app/go.sum": "1" };
  const second = await stamp(named, usual);
  expect(await stamp(named, { ...usual, "/workspace/data.csv": "1" })).toBe(second);
  expect(await stamp(named, { ...usual, "/workspace/app/go.sum": "2" })).not.toBe(second);
  expect(await stamp(named, { ...usual, "/.agents/setup.sh": `${STAMP}\n` })).not.toBe(second);
});

test("the script's changes win over a saved agent's base and over the image", async () => {
  const base = await server.run("$ mkdir -p /opt/old; echo base | tee /opt/old/file >/opt/list");
  await save("based", base.environment_id);
  const sources = [agent(`echo script >>/opt/list; rm -r /opt/old /usr/bin/tac; ${STAMP}`)];
  const look = () => answer("echo $(cat /opt/*) $(ls /usr/bin/tac 2>/dev/null)", { sources }, { agent: "based" });
  const first = await look();
  expect([first, await look()]).toEqual([expect.stringMatching(/^base script [\w-]{36}$/), first]);
});

test("whatever a script does to a base's files, its kept result is what running it gives", async () => {
  const path = fc
    .array(fc.constantFrom("a", "b", "a0"), { minLength: 1, maxLength: 3 })
    .map((names) => names.join("/"));
  const verb = fc.constantFrom("mkdir -p", "mkdir -p", "rm -rf", "chmod 700", "ln -sT x", "echo x >>", "mv -T b");
  const script = fc
    .array(fc.tuple(verb, path), { minLength: 12, maxLength: 20 })
    .map((steps) => `cd /opt; ${steps.map((step) => `{ ${step.join(" ")}; } 2>/dev/null || :`).join("; ")}`);
  const LIST = "find /opt \\( -type f -printf '%s ' , -printf '%p %y %m\\n' \\) | sort";
  let count = 0;
  const property = fc.asyncProperty(script, script, async (ofBase, ofSetup) => {
    const saved = { agent: `random-${count++}` };
    await save(saved.agent, (await server.run(`$ ${ofBase}`)).environment_id);
    const wanted = await answer(`${ofSetup}; ${LIST}`, "remote", saved);
    for (const _ of ["made", "kept"]) expect(await answer(LIST, { sources: [agent(ofSetup)] }, saved)).toBe(wanted);
  });
  await fc.assert(property, { seed: 1, numRuns: 10, endOnFailure: true });
});

test("an environment that is saved as an agent keeps the supplied script, and never one written in it", async () => {
  const keepsDigest = async (id, command) => {
    const run = await server.run(`$ ${command}`, { environment: { sources: [agent("touch /opt/supplied")] } });
    await save(id, run.environment_id);
    const next = await server.run("$ ls /opt", { agent: id });
    expect([next.answer, await notes(next)]).toEqual(["supplied", ""]);
    return next.agent_digest === run.agent_digest;
  };
  expect(await keepsDigest("unchanged", "true")).toBe(true);
  expect(await keepsDigest("edited", "sed -i s/supplied/written/ /.agents/AGENTS.md")).toBe(false);
});

test("later runs share the layer of a large result, and an undo leaves it", async () => {
  const script = "mkdir /workspace/deps; cd /workspace/deps; seq 20000 | xargs touch; head -c 50M /dev/urandom >big";
  const environment = { sources: [agent(script), inline("/workspace/own", "1")] };
  const look = "$ stat -c %z /workspace/deps/big; ls /workspace/deps | wc -l; rm /workspace/deps/1";
  const [first, second] = [await server.run(look, { environment }), await server.run(look, { environment })];
  // A copy would have a later ctime.
  expect([second.answer, first.answer]).toEqual([first.answer, expect.stringMatching(/\n20001$/)]);
  await server.runtime.undo("default", second.id, 0);
  const after = await server.run("$ ls /workspace/deps | wc -l", { environment: second.environment_id });
  expect([after.answer, await notes(after)]).toEqual(["20001", ""]);
});

test("an agent's tests start from the script's result, and its requests are not the agent's", async () => {
  const expectation = "expect: {hosts: {not_contacted: registry.test}, check: grep fake /opt/package}";
  const cli = terminal({
    "AGENTS.md": agentsMd("curl -fsS https://registry.test/ >/opt/package"),
    "tests/suite.yaml": "web: {'https://registry.test/': fake}",
    "tests/one.yaml": `input: hello\n${expectation}`,
    "tests/two.yaml": `input: again\n${expectation}`,
  });
  const { code, stdout, stderr } = await cli("test", "--record");
  expect(code, stdout + stderr).toBe(0);
});
