import { execFileSync } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { checkpointClient } from "../support/checkpoint-suite.ts";
import { docker } from "../support/docker.ts";
import { containersOf, dockerCommands, dockerServer } from "../support/docker-servers.ts";
import { tarOf } from "../support/tar-archive.ts";

async function open(flags = {}) {
  const server = await dockerServer(flags);
  onTestFinished(server.close);
  return checkpointClient(server);
}

test("after 1,100 background processes the model is told, and its next command runs", async () => {
  const berth = await open();
  const { id } = await berth.run("$ echo kept >/note; for i in $(seq 1100); do sleep 400 & done\n$ cat /note | cat");
  const [filled, next] = await berth.outputs(id);
  expect(filled).toMatch(/killed.*limit of 1024 processes/);
  expect(next).toBe("kept\n");
});

test.each(["runc", "runsc"])("%s: a process that writes on after the run is stopped at the limit", async (runtime) => {
  const berth = await open({ sandboxDiskMb: 16, sandboxRuntime: runtime });
  const writer = "for n in $(seq 200); do head -c 1M /dev/urandom >/workspace/$n; sleep 0.1; done";
  const { environment_id: id } = await berth.run(
    `$ (until [ -e /run/go ]; do sleep 0.1; done; ${writer}) &>/dev/null & echo $! >/run/pid`,
  );
  const wait = "touch /run/go; while [ -e /proc/$(</run/pid) ]; do sleep 0.1; done";
  // The guest kills this process too.
  await docker("exec", containersOf(berth.dataDir)[0], "bash", "-c", wait).catch(() => {});
  const told = await berth.sh(id, "echo /workspace/* | wc -w");
  expect(told).toContain("killed because they wrote past the disk limit");
  expect(Number.parseInt(told, 10)).toSatisfy((files) => files >= 16 && files < 48);
});

test("a step that ends far over the limit is thrown away, and the model is told", async () => {
  const berth = await open({ sandboxDiskMb: 16 });
  // Room is set aside faster than the guest can count it.
  const fill =
    "import os; [os.posix_fallocate(os.open(f'/big{n}', os.O_CREAT | os.O_RDWR), 0, 15 << 20) for n in range(9)]";
  const { id } = await berth.run(`$ echo kept >/note\n$ python -c "${fill}"\n$ cat /note; echo /big*`);
  expect((await berth.outputs(id))[2]).toMatch(/^kept\n\/big\*\n.*far over the environment's disk limit/s);
});

test("a sparse file stays sparse, and a download names it and a path that is too long, and has the rest", async () => {
  const berth = await open();
  const deep = `python -c "import os; [(os.mkdir('d' * 200), os.chdir('d' * 200)) for _ in range(25)]"`;
  const { id, environment_id } = await berth.run(
    `$ cd /workspace; echo kept >note; truncate -s 1G sparse; echo end >>sparse; ${deep}\n$ true`,
  );
  expect((await berth.outputs(id))[1]).toContain("Move it to a shorter path");
  const input = Buffer.from(await (await berth.send(`/files/environment-${environment_id}:download`)).arrayBuffer());
  expect(execFileSync("tar", ["-xO", "./workspace/note", "./berth-left-out.txt"], { input }).toString()).toMatch(
    /^kept\n"workspace\/d{200}.*too long\n"workspace\/sparse": .*sparse file/,
  );
  const fork = await berth.call("/environments", { body: { from_environment: environment_id } });
  expect(await berth.sh(fork.id, "cd /workspace; tail -c 4 sparse; du -m sparse")).toMatch(/^end\n[12]\tsparse$/);
});

test("kill -9 while an upload replaces 3,000 files leaves all of them or none", async () => {
  const { start, containers } = await dockerCommands();
  const first = await start();
  const { id } = await first.call("/environments", { body: {} });
  const upload = (server, content) =>
    server.send(`/upload/v1beta/environments/${id}/files/workspace?extract=true&overwrite=true`, {
      method: "PUT",
      body: tarOf(Array.from({ length: 3000 }, (_, index) => ({ path: `${index}`, content }))),
    });
  expect((await upload(first, "old\n")).status).toBe(200);
  const [name] = containers();
  const watch = "until grep -qs new /workspace/{0,999}; do :; done";
  const begun = docker("exec", name, "bash", "-c", watch);
  const cutOff = upload(first, "new\n").catch(() => {});
  await begun;
  await Promise.all([first.stop("SIGKILL"), cutOff]);
  const count = "$ cd /workspace; ls -A | wc -l; cat * | sort -u; ls -A / | grep berth; true";
  expect((await (await start()).run(count, { environment: id })).answer).toMatch(/^3000\n(old|new)$/);
});
