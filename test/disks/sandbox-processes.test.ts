import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import type { Limits } from "../../src/sandbox/driver.ts";
import { IS_ROOT, removeTree } from "../../src/sandbox/drivers/local/host/system.ts";
import { cgroupParents } from "../../src/sandbox/drivers/local/limits/cgroups.ts";
import { bundleDisks } from "../support/bundled-disks.ts";
import { nodeLibraries } from "../support/node-libraries.ts";
import { shareBaseImages, TEST_LIMITS } from "../support/sandbox.ts";
import type { Calls } from "../support/sandbox-process.ts";

const ORDINARY_ID = 65520;

/** A 0700 home with Berth and its data in it, and with Node too if `ownNode` is set, as nvm has it. */
function makeHome({ ownNode = false, uid }: { ownNode?: boolean; uid?: number } = {}) {
  const home = fs.mkdtempSync(join(tmpdir(), "berth-home-"));
  onTestFinished(() => removeTree(home));
  const { program, guestPath } = bundleDisks(home);
  const folder = join(home, "data/sandboxes");
  fs.mkdirSync(dirname(folder));
  const node = ownNode ? join(home, "nvm/bin/node") : process.execPath;
  if (ownNode) {
    fs.cpSync(process.execPath, node);
    for (const path of nodeLibraries()) fs.cpSync(fs.realpathSync.native(path), join(home, "nvm/lib", basename(path)));
    const npm = dirname(dirname(fs.realpathSync(join(dirname(process.execPath), "npm"))));
    fs.cpSync(npm, join(home, "nvm/lib/node_modules/npm"), { recursive: true, dereference: true });
  } else shareBaseImages(folder);
  if (uid) execFileSync("chown", ["-R", `${uid}:${uid}`, home]);

  function start(limits: Partial<Limits> = {}, extraDescriptors: number[] = []) {
    const options = JSON.stringify({ folder, guestPath, limits: { ...TEST_LIMITS, ...limits } });
    const child = spawn("sh", ["-c", 'umask 077; exec "$@"', "sh", node, program, options], {
      stdio: ["ignore", "inherit", "inherit", "ipc", ...extraDescriptors],
      cwd: home,
      uid,
      gid: uid,
    });
    const exited = once(child, "exit");
    onTestFinished(async () => {
      child.kill("SIGKILL");
      await exited;
    });
    async function call<Name extends keyof Calls>(name: Name, ...args: Parameters<Calls[Name]>) {
      child.send({ name, args });
      const [{ result, error }] = await once(child, "message");
      if (error) throw new Error(error);
      return result as Awaited<ReturnType<Calls[Name]>>;
    }
    return { child, exited, call };
  }
  return { home, folder, start };
}

function cgroupsOf(pid?: number) {
  return cgroupParents().flatMap(({ folder }) =>
    fs.readdirSync(folder).filter((name) => name.startsWith(`berth-${pid}-`)),
  );
}

describe("several processes", () => {
  test("take turns on a disk, and an idle holder lets go", async () => {
    const { start } = makeHome();
    const pools = [start(), start()];
    await pools[0].call("create", "a");
    // Two mounts at once would show the marker, or lose a count.
    const script = "mkdir /busy || exit 1; n=$(cat /count || echo 0); sleep 0.1; echo $((n + 1)) >/count; rmdir /busy";
    await Promise.all(
      pools.map(async ({ call }) => {
        for (let turn = 0; turn < 5; turn++) expect((await call("run", "a", script)).exitCode).toBe(0);
      }),
    );
    for (const { call } of pools) expect((await call("run", "a", "cat /count")).stdout).toBe("10\n");
  });

  test("after kill -9 no process or cgroup is left, and no write is lost", async () => {
    const { start } = makeHome();
    const first = start();
    const name = `survivor-${first.child.pid}`;
    const isAlive = () => spawnSync("pgrep", ["-f", `^${name}`]).status === 0;
    await first.call("create", "a");
    // A stopped guest cannot notice that its pipe has closed.
    await first.call(
      "run",
      "a",
      `echo kept >/file; (sleep 0.5; kill -STOP $PPID; exec -a ${name} sleep 999) >/dev/null 2>&1 &`,
    );
    await expect.poll(isAlive).toBe(true);
    first.child.kill("SIGKILL");
    await expect.poll(isAlive).toBe(false);
    await expect.poll(() => cgroupsOf(first.child.pid)).toEqual([]);
    expect((await start().call("run", "a", "cat /file")).stdout).toBe("kept\n");
  });

  test("an idle sandbox does not keep its process alive", async () => {
    const { call, child, exited } = makeHome().start();
    await call("check");
    await call("create", "a");
    await call("run", "a", "true");
    child.disconnect();
    expect(await exited).toEqual([0, null]);
  });

  test("a descriptor that Berth inherited stays outside", async () => {
    const { home, start } = makeHome();
    const descriptor = fs.openSync(join(home, "canary"), "w");
    onTestFinished(() => fs.closeSync(descriptor));
    // Node protects the low ones by itself, up to the first gap.
    const { call } = start({}, [...Array(100).fill("ignore"), descriptor]);
    await call("create", "a");
    const { stdout } = await call("run", "a", "ls -l /proc/[0-9]*/fd");
    expect(stdout).toContain("socket:");
    expect(stdout).not.toMatch(/canary|lock/);
  });
});

test("kills while the base is built leave no drafts of it behind", async () => {
  const { start, folder } = makeHome({ ownNode: true });
  const bases = join(folder, "bases");
  const drafts = () => (fs.existsSync(bases) ? fs.readdirSync(bases) : []).filter((name) => name.startsWith("draft-"));
  for (let kills = 0; kills < 2; kills++) {
    const earlier = drafts();
    const { child, exited } = start();
    child.send({ name: "check", args: [] });
    await expect.poll(() => drafts().filter((name) => !earlier.includes(name)), { interval: 5 }).toHaveLength(1);
    child.kill("SIGKILL");
    await exited;
  }
  await start().call("check");
  expect(fs.readdirSync(bases)).toEqual([expect.stringMatching(/^[0-9a-f]+$/)]);
});

const USERS = [
  { who: "an ordinary user", uid: IS_ROOT ? ORDINARY_ID : undefined },
  ...(IS_ROOT ? [{ who: "root", uid: undefined }] : []),
];

test.each(USERS)("works for $who with Node, Berth and the data in a 0700 home", async ({ uid }) => {
  const { start, folder } = makeHome({ ownNode: true, uid });
  const [first, second] = [start({ memoryMb: 200, processes: 60, diskMb: 32 }), start()];
  await Promise.all([first.call("check"), second.call("check")]);
  expect(fs.readdirSync(join(folder, "bases"))).toHaveLength(1);
  const run = (script: string) => first.call("run", "a", script);

  await first.call("create", "a");
  expect((await run("command -v node npm; npm -v >/dev/null && node -p 1+1")).stdout).toBe(
    "/usr/local/bin/node\n/usr/local/bin/npm\n2\n",
  );
  expect((await run("curl -s http://a.test; curl -s --noproxy '*' http://a.test")).stdout).toBe("proxyhttp");
  const site = "$(python -c 'import site; print(site.getsitepackages()[0])')";
  await run(
    `mkdir -p ${site} /locked; echo 'print(3)' >${site}/tiny.py; echo hidden-text >/locked/file; chmod 0 /locked/file /locked /`,
  );

  const hog = await run(`python -c "import time; hog = b'x' * 300_000_000; time.sleep(30)"`);
  expect(hog).toMatchObject({ exitCode: 137, notes: [expect.stringContaining("memory limit")] });
  const forks = await run(
    "python -c \"import subprocess; [subprocess.Popen(['sleep', '1']) for _ in range(99)]\" 2>&1; sleep 1",
  );
  expect(forks.stdout).toContain("BlockingIOError");
  const writer = await run("for n in $(seq 300); do head -c 2M /dev/zero >/locked/fill$n; sleep 0.05; done");
  expect(writer).toMatchObject({
    exitCode: 137,
    notes: expect.arrayContaining([expect.stringContaining("disk limit")]),
  });
  expect((await run("rm /locked/fill*")).notes).toEqual([]);

  await second.call("create", "b", ["a"]);
  expect((await second.call("run", "b", "python -m tiny")).stdout).toBe("3\n");
  expect(await second.call("download", "b")).toContain("hidden-text");
  for (const disk of ["a", "b"]) await second.call("remove", disk);
  await expect.poll(() => fs.readdirSync(join(folder, "layers"))).toEqual([]);
});
