import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { checkpointClient } from "../support/checkpoint-suite.ts";
import { berth } from "../support/cli.ts";
import { docker, imageEdition } from "../support/docker.ts";
import { dockerCommands } from "../support/docker-servers.ts";
import { fileTree } from "../support/file-tree.ts";
import { startOrigin } from "../support/origin.ts";
import { inline } from "../support/server.ts";

const allContainers = () => docker("ps", "--all", "--format", "{{.Names}}");

/** An apt repository with one package, which adds a user and gives it a folder. */
async function startRepository() {
  const folder = fileTree({
    "tool/DEBIAN/control": "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: test\n",
    "tool/DEBIAN/postinst": "#!/bin/sh -e\nuseradd --system tool\ninstall -d -o tool /var/lib/tool\n",
    "tool/usr/bin/tool": "#!/bin/sh\necho from apt\n",
  });
  const build = `chmod -R 755 tool; dpkg-deb --build tool
    { cat tool/DEBIAN/control; echo "Filename: tool.deb"; echo "Size: $(stat -c %s tool.deb)"
      echo "SHA256: $(sha256sum tool.deb | cut -c-64)"; } >Packages`;
  execFileSync("sh", ["-ec", build], { cwd: folder });
  const serveFile = ({ url }, response) => {
    const path = join(folder, basename(url));
    existsSync(path) ? response.end(readFileSync(path)) : response.writeHead(404).end();
  };
  const origin = await startOrigin(["apt.test"], serveFile, { tls: false });
  onTestFinished(origin.close);
  return origin;
}

test("what `berth run` installs with apt is there for the next process, and no container stays", async () => {
  const { env, containers } = await dockerCommands({ BERTH_EGRESS_HOSTS: (await startRepository()).hosts.join() });
  const agent = fileTree({ "agent.yaml": "environment: { network: { allowlist: [apt.test] } }", "AGENTS.md": "Obey." });
  const install =
    "echo 'deb [trusted=yes] http://apt.test ./' >/etc/apt/sources.list; apt-get update && apt-get install -y tool";
  const first = await berth(["run", agent, `$ ${install}`], { env });
  expect(first.stdout, first.stderr).toContain("Setting up tool");
  const second = await berth(["run", agent, "--continue", "$ tool; stat -c %U /var/lib/tool"], { env });
  expect(second, second.stderr).toMatchObject({ code: 0, stdout: "from apt\ntool\n" });
  expect(containers()).toEqual([]);
});

test("`berth run --continue` on another image tells the model so", async () => {
  const { env, told } = await dockerCommands();
  const agent = fileTree({ "AGENTS.md": "Obey." });
  await berth(["run", agent, "$ echo kept >/note"], { env });
  const next = { ...env, BERTH_SANDBOX_IMAGE: await imageEdition(3) };
  const { stdout } = await berth(["run", agent, "--continue", "$ cat /note"], { env: next });
  expect(stdout).toMatch(/^kept\n/);
  expect(told()).toContain("image has changed");
});

test("an environment moves to the local driver and back, with its files", async () => {
  const { env } = await dockerCommands();
  const local = { ...env, BERTH_SANDBOX: "local", BERTH_SANDBOX_IMAGE: "" };
  const agent = fileTree({ "AGENTS.md": "Obey." });
  await berth(["run", agent, "$ echo one >/first; chmod 640 /first"], { env });
  await berth(["run", agent, "--continue", "$ cp /first /second"], { env: local });
  const { stdout } = await berth(["run", agent, "--continue", "$ cat /second; stat -c %a /first"], { env });
  expect(stdout).toMatch(/^one\n640\n/);
});

test("files go in and out by the API's routes, and what was acknowledged outlives kill -9", async () => {
  const { start } = await dockerCommands();
  const first = await start();
  const { id } = await first.call("/environments", { body: { sources: [inline("/workspace/seed", "seed")] } });
  const body = randomBytes(3_000_000);
  const upload = await first.call(`/upload/v1beta/environments/${id}/files/workspace/data`, { method: "PUT", body });
  expect(upload.http).toBe(200);
  await first.stop("SIGKILL");
  const second = await start();
  const files = `/environments/${id}/files/workspace`;
  expect((await second.call(files)).files.map(({ name }) => name).sort()).toEqual(["data", "seed"]);
  expect(body.equals(Buffer.from(await (await second.send(`${files}/data?alt=media`)).arrayBuffer()))).toBe(true);
});

test("after kill -9 the container goes, and the adopted run has the files of its logged steps", async () => {
  const { start, containers, told } = await dockerCommands();
  const first = await start();
  const steps = "$ echo one >>/lines\n$ echo two >>/lines; sleep 999\n$ cat /lines";
  const { id } = await first.run(steps, { background: true });
  await expect.poll(containers).toHaveLength(1);
  const [name] = containers();
  await expect.poll(() => docker("exec", name, "cat", "/lines"), { timeout: 120_000 }).toBe("one\ntwo");
  await first.stop("SIGKILL");
  await expect.poll(allContainers).not.toContain(name);

  const second = await start();
  const run = await second.ended(id);
  const results = run.steps.filter(({ type }) => type === "code_execution_result").map(({ result }) => result);
  expect(results[1]).toContain("interrupted");
  expect(results[2]).toBe("one\n");
  expect(told()).toContain("The sandbox was cut off");
});

test("a container that was frozen when Berth died is removed at the next start, and a living one is not", async () => {
  const { start, containers } = await dockerCommands();
  const [doomed, living] = [await start(), await start()];
  await doomed.run("$ true");
  const [frozen] = containers();
  await living.run("$ true");
  const alive = containers().find((name) => name !== frozen);
  await docker("pause", frozen);
  await doomed.stop("SIGKILL");
  expect(await allContainers()).toContain(frozen);
  await (await start()).run("$ true");
  await expect.poll(allContainers).not.toContain(frozen);
  expect(await allContainers()).toContain(alive);
});

test("doctor starts a container, and setup installs nothing", async () => {
  const { env } = await dockerCommands();
  const { code, stdout } = await berth(["doctor"], { env });
  expect(stdout).toMatch(/ok +sandbox +started with Docker .* and runc, on localhost.*ok +memory limit.*ok +basics/s);
  expect(code).toBe(0);
  expect((await berth(["setup"], { env })).stderr).toContain("come from its image");
});

test("a backup during a run, from a shell that lacks BERTH_SANDBOX, restores with its files and checkpoints", async () => {
  const { env, start } = await dockerCommands();
  const server = checkpointClient(await start());
  const look = "cat /note; md5sum </big; stat -c %U /big; type -t yes || true";
  const steps = `$ echo 1 >/note; head -c 3M /dev/urandom >/big; chown bin /big\n$ echo 2 >/note; rm /usr/bin/yes; ${look}`;
  const { id, environment_id } = await server.run(`${steps}\n$ echo 3 >/note; sleep 999`, { background: true });
  await server.until(id, ({ type, call }) => type === "tool_started" && call.arguments.code.includes("sleep"));
  const [, seen] = await server.outputs(id);

  const [file, restored] = ["backup.tgz", "restored"].map((name) => join(env.BERTH_DATA_DIR, name));
  expect(await berth(["backup", file], { env: { BERTH_DATA_DIR: env.BERTH_DATA_DIR } })).toMatchObject({ code: 0 });
  await server.stop("SIGKILL");
  const report = await berth(["restore", file, "--data-dir", restored], { env });
  expect(report).toMatchObject({ code: 0, stdout: expect.stringMatching(/disks: 1.*cancelled: 1/s) });

  const second = checkpointClient(await start({ BERTH_DATA_DIR: restored }));
  expect(await second.sh(environment_id, look)).toBe(seen.trim());
  await second.undo(id, 1);
  expect(await second.sh(environment_id, look)).toBe(`1${seen.slice(1)}file`);
});

test.each([
  ["image", () => ({ BERTH_SANDBOX_IMAGE: "absent" }), /No such image: absent.*\n.*sandbox\.Dockerfile/],
  [
    "daemon",
    ({ BERTH_DATA_DIR }) => ({ DOCKER_HOST: `unix://${BERTH_DATA_DIR}/none.sock` }),
    /none\.sock.*\n.*Start Docker/,
  ],
  ["client", ({ BERTH_DATA_DIR }) => ({ PATH: BERTH_DATA_DIR }), /Install Docker/],
  ["runtime", () => ({ BERTH_SANDBOX_RUNTIME: "absent" }), /Unknown runtime absent.*\n.*daemon\.json/],
  ["driver for a runtime", () => ({ BERTH_SANDBOX: "local", BERTH_SANDBOX_RUNTIME: "runsc" }), /BERTH_SANDBOX=docker/],
])("a missing %s is named, with the fix", async (_, change, message) => {
  const { env } = await dockerCommands();
  const { code, stderr } = await berth(["run", fileTree({ "AGENTS.md": "Obey." }), "hello"], {
    env: { ...env, ...change(env) },
  });
  expect(stderr).toMatch(message);
  expect(code).not.toBe(0);
});
