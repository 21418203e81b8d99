import { execFileSync } from "node:child_process";
import { buffer } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import type { Disks } from "../../src/disks/disks.ts";
import { download } from "./open-disks.ts";
import { bash, runOn, started, type TestDiskOptions, type testDisks } from "./sandbox.ts";

export type MakeDisks = (options?: TestDiskOptions) => ReturnType<typeof testDisks>;

const BACKGROUND = "setsid sleep 999 >/dev/null 2>&1 & until pgrep -x sleep >/dev/null; do :; done";
const COUNT_BACKGROUND = "pgrep -cx sleep || true";

/** The members of a download that are not folders. */
export async function downloaded(disks: Disks, disk: string, since?: string) {
  const input = await buffer(await download(disks, disk, since));
  const lines = execFileSync("tar", ["-tv"], { input, encoding: "utf8" }).trim().split("\n");
  return lines
    .filter((line) => !line.startsWith("d"))
    .map((line) => line.slice(line.indexOf(" ./") + 1))
    .sort();
}

const isPending = (promise: Promise<unknown>) => Promise.race([promise.then(() => false), pause(300, true)]);

/** What every driver must do. In a container, a lost guest takes the step under way along, and its own files are writable. */
export function describeDriver(name: string, makeDisks: MakeDisks, { inContainer = false } = {}) {
  async function open(options?: TestDiskOptions, names = ["a"]) {
    const made = await makeDisks(options);
    onTestFinished(made.dispose);
    for (const disk of names) await made.disks.create(disk);
    return { ...made, run: (disk: string, script: string) => runOn(made.disks, disk, script) };
  }

  describe(`${name}: inside`, () => {
    test("has the usual folders, variables and programs, and loopback with low ports", async () => {
      const { run } = await open();
      expect(await run("a", "pwd; echo $HOME $LANG; id -un; ls -d /root /tmp /workspace")).toBe(
        "/\n/root C.UTF-8\nroot\n/root\n/tmp\n/workspace",
      );
      const listen =
        "import socket; s = socket.create_server(('127.0.0.2', 80)); socket.create_connection(s.getsockname())";
      expect(await run("a", `python -c "${listen}"; awk 'BEGIN {print 1}'; node -p 1+1; npm -v; pip -V`)).toMatch(
        /^1\n2\n[\d.]+\npip /,
      );
    });

    test("root gets past file modes, and tar past owners", async () => {
      const { run } = await open();
      const script = "echo a >f; chmod 0 f; echo b >>f; tar cf f.tar --owner=1234 f; rm f; tar xf f.tar; cat f";
      expect(await run("a", script)).toBe("a\nb");
    });

    test("keeps files and installed packages through three restarts", async () => {
      const first = await open();
      await first.run(
        "a",
        `echo kept >/workspace/note; mkdir -p /tmp/n /tmp/w/tiny-1.dist-info; cd /tmp/n
        echo '{"name":"tiny","version":"1.0.0","bin":"cli.js"}' >package.json
        printf '#!/usr/bin/env node\\nconsole.log("from npm")' >cli.js; npm pack; npm i -g --offline --no-audit ./tiny-1.0.0.tgz
        cd /tmp/w; echo 'print("from pip")' >tiny.py; touch tiny-1.dist-info/RECORD
        printf 'Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n' >tiny-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' >tiny-1.dist-info/WHEEL
        python -m zipfile -c tiny-1-py3-none-any.whl tiny.py tiny-1.dist-info
        pip install --no-index *.whl; rm -r /tmp/n /tmp/w`,
      );
      await first.close();
      for (let restart = 0; restart < 3; restart++) {
        const { close, run } = await open({ home: first.home }, []);
        expect(await run("a", "cat /workspace/note; tiny; python -m tiny")).toBe("kept\nfrom npm\nfrom pip");
        await close();
      }
    });
  });

  describe(`${name}: disks`, () => {
    test("a missing disk is an error, and a name is taken once", async () => {
      const { disks, run } = await open({}, ["a", "gone"]);
      await run("gone", "touch x");
      const [removal, late] = [disks.remove("gone"), started(disks, "gone")];
      await Promise.all([removal, expect(late).rejects.toMatchObject({ code: "not_found" })]);
      for (const disk of ["gone", "never", "../a", ""]) {
        const uses = [started(disks, disk), download(disks, disk), disks.create("b", [disk]), disks.remove(disk)];
        await Promise.all(uses.map((use) => expect(use).rejects.toMatchObject({ code: "not_found" })));
      }
      await expect(disks.create("a")).rejects.toMatchObject({ code: "already_exists" });
      await disks.create("gone");
      expect(await run("gone", "ls x || echo new")).toBe("new");
    });

    test("forks start alike, never see each other, and outlive their parent", async () => {
      const { disks, run } = await open();
      await run("a", "mkdir /d; echo 1 >/d/old; echo 1 >/usr/local/bin/old; rm /usr/bin/yes");
      await Promise.all(["b", "c"].map((fork) => disks.create(fork, ["a"])));
      await run("a", "touch /d/parent");
      await run("b", "rm -r /d; mkdir /d; touch /d/b");
      await disks.create("grandchild", ["b"]);
      await Promise.all([disks.remove("a"), disks.remove("b")]);
      expect(await run("c", "ls /d; cat /usr/local/bin/old; ls /usr/bin/yes || echo deleted")).toBe("old\n1\ndeleted");
      expect(await run("grandchild", "ls /d")).toBe("b");
    });

    test("stacked disks merge their folders, the later on top, even with an ancestor in common", async () => {
      const { disks, run } = await open();
      await run("a", "touch /shared");
      for (const disk of ["b", "c"]) {
        await disks.create(disk, ["a"]);
        await run(disk, `mkdir /d; touch /d/${disk}; echo ${disk} >/d/who`);
      }
      await disks.create("both", ["b", "c"]);
      expect(await run("both", "ls /shared; ls /d; cat /d/who")).toBe("/shared\nb\nc\nwho\nc");
    });

    test("a download holds what differs from the base, with deletions applied", async () => {
      const { disks, run } = await open();
      expect(await downloaded(disks, "a")).toEqual([]);
      await run(
        "a",
        "mkdir /d /locked; touch /d/old /gone /locked/file /usr/local/bin/tool; chmod 0 /locked/file /locked",
      );
      await disks.pin("a");
      await run(
        "a",
        "rm -r /d /gone /usr/bin/yes /etc/group; mkdir /d; echo 1 >/d/new; ln /d/new /hard; ln -s /etc/shadow /out; ln -s d/new /in; mkfifo /pipe",
      );
      expect(await downloaded(disks, "a")).toEqual([
        "./d/new",
        "./hard",
        "./in -> d/new",
        "./locked/file",
        "./usr/local/bin/tool",
      ]);
    });

    test("a download since a checkpoint holds only what came after", async () => {
      const { disks, run } = await open();
      await run("a", "touch /same /edited /deleted");
      const mark = (await disks.pin("a")).snapshot;
      expect(await downloaded(disks, "a", mark)).toEqual([]);
      await run("a", "echo 1 >>/edited; rm /deleted; cat /same");
      await disks.pin("a");
      await run("a", "touch /new");
      expect(await downloaded(disks, "a", mark)).toEqual(["./edited", "./new"]);
    });

    test("a download that nobody reads blocks neither runs nor removal, and stays whole", async () => {
      const { disks, run } = await open({ maxAlive: 1 });
      await run("a", "head -c 30000000 /dev/zero >/big; echo before >/later");
      const stream = await download(disks, "a");
      await run("a", "echo after >/later");
      await disks.remove("a");
      expect(execFileSync("tar", ["-xO", "./later"], { input: await buffer(stream), encoding: "utf8" })).toBe(
        "before\n",
      );
    });
  });

  describe(`${name}: turns`, () => {
    test("leases come in order, can be given up, and end", async () => {
      const { disks } = await open();
      const first = await started(disks, "a");
      const impatient = new AbortController();
      const [second, third, fourth] = [started(disks, "a"), started(disks, "a", impatient.signal), started(disks, "a")];
      impatient.abort(new Error("gave up"));
      await expect(third).rejects.toThrow("gave up");
      first.release();
      first.release();
      await expect(bash(first.sandbox, "true")).rejects.toMatchObject({ code: "GUEST_LOST" });
      await second;
      expect(await isPending(fourth)).toBe(true);
      await Promise.all([expect(fourth).rejects.toMatchObject({ code: "aborted" }), disks.close()]);
    });

    test("a fork waits for the run that holds its source", async () => {
      const { disks, run } = await open();
      const lease = await started(disks, "a");
      const fork = disks.create("b", ["a"]);
      await bash(lease.sandbox, "echo late >/file");
      lease.release();
      await fork;
      expect(await run("b", "cat /file")).toBe("late");
    });

    test("background processes last between turns and through a fork of an unchanged disk", async () => {
      const { disks, run } = await open();
      await run("a", BACKGROUND);
      await disks.create("b", ["a"]);
      expect(await run("a", COUNT_BACKGROUND)).toBe("1");
    });

    test("an idle sandbox stops and keeps its files", async () => {
      const { run } = await open({ idleMs: 1 });
      await run("a", `echo kept >/file; ${BACKGROUND}`);
      await pause(20);
      expect(await run("a", `cat /file; ${COUNT_BACKGROUND}`)).toBe("kept\n0");
    });

    test("at the cap, the longest idle sandbox makes room, and busy ones are waited for", async () => {
      const { disks, run } = await open({ maxAlive: 2 }, ["a", "b", "c"]);
      for (const disk of ["a", "b", "c"]) await run(disk, BACKGROUND);
      expect([await run("b", COUNT_BACKGROUND), await run("a", COUNT_BACKGROUND)]).toEqual(["1", "0"]);
      const [a] = await Promise.all([started(disks, "a"), started(disks, "b")]);
      const waiting = run("c", "echo in");
      expect(await isPending(waiting)).toBe(true);
      a.release();
      expect(await waiting).toBe("in");
    });
  });

  describe(`${name}: trouble`, () => {
    async function leased(options?: TestDiskOptions) {
      const { disks } = await open(options);
      const lease = await started(disks, "a");
      const { sandbox } = lease;
      return { lease, sandbox, sh: (script: string) => bash(sandbox, script) };
    }

    test("a call returns although children hold its output, and a timeout reaches detached ones", async () => {
      const { sandbox, sh } = await leased();
      expect((await sh("tail -f /dev/null & setsid tail -f /dev/null & echo ok")).stdout).toBe("ok\n");
      expect((await bash(sandbox, "setsid sleep 999 & sleep 999", 300)).timedOut).toBe(true);
      await expect.poll(async () => (await sh(COUNT_BACKGROUND)).stdout).toBe("0\n");
    });

    test("`pkill node` spares the guest, which needs no file that can be changed", async () => {
      const { sh } = await leased();
      const files = inContainer ? "/run/berth/guest.cjs $(which node)" : "/run/berth/guest.cjs /run/berth/bin/node";
      const { stdout, notes } = await sh(`pkill -9 node; for f in ${files}; do rm $f || echo >>$f || echo safe; done`);
      expect({ stdout, notes }).toEqual({ stdout: inContainer ? "" : "safe\nsafe\n", notes: [] });
      await expect(sh("kill -9 $PPID; sleep 99")).rejects.toMatchObject({ code: "GUEST_LOST" });
      expect((await sh("echo restarted")).stdout).toBe("restarted\n");
    });

    test("a guest killed during a call fails that call only", async () => {
      const { sh, lease } = await leased();
      await sh("echo before >/file");
      await lease.checkpoint();
      await expect(sh("echo during >/file; kill -9 $PPID; sleep 99")).rejects.toMatchObject({
        code: "GUEST_LOST",
        message: expect.stringMatching(/restarted.*intact.*background processes are gone/),
      });
      expect(await sh("cat /file")).toMatchObject({ stdout: inContainer ? "before\n" : "during\n", notes: [] });
    });

    test("a guest killed between calls is reported once", async () => {
      const { sh } = await leased();
      await sh("(sleep 1; kill -9 $PPID) >/dev/null 2>&1 &");
      await pause(3000);
      expect((await sh("true")).notes).toEqual([expect.stringContaining("restarted")]);
      expect((await sh("true")).notes).toEqual([]);
    });

    test("a loss that only a read has met is still reported to the next command", async () => {
      const { sh, sandbox } = await leased();
      await sh("(sleep 0.3; kill -STOP $PPID; sleep 0.3; kill -9 $PPID) >/dev/null 2>&1 &");
      const readOn = () => sandbox.stat("/").then(readOn);
      await expect(readOn()).rejects.toMatchObject({ code: "GUEST_LOST" });
      expect((await sh("true")).notes).toEqual([expect.stringContaining("restarted")]);
    });

    test("a memory hog dies before the guest does", async () => {
      const { sh } = await leased({ limits: { memoryMb: 200 } });
      const result = await sh(`python -c "import time; hog = b'x' * 400_000_000; time.sleep(30)"`);
      expect(result).toMatchObject({ exitCode: 137, notes: [expect.stringContaining("memory limit of 200 MB")] });
      expect(await sh("echo alive")).toMatchObject({ stdout: "alive\n", notes: [] });
    });

    test("processes are limited", async () => {
      const { sh } = await leased({ limits: { processes: 60 } });
      const program =
        "import subprocess\nkids = []\ntry:\n  while len(kids) < 200: kids.append(subprocess.Popen(['sleep', '99']))\nexcept OSError: pass\nprint(len(kids))\nfor kid in kids: kid.kill(); kid.wait()";
      const started = Number((await sh(`python -c "${program}"`)).stdout);
      expect(started).toBeGreaterThan(10);
      expect(started).toBeLessThan(60);
    });

    test("background processes that leave no room for a command are ended, and the model is told", async () => {
      const { sh } = await leased({ limits: { processes: 100 } });
      const { notes } = await sh("for i in $(seq 80); do sleep 400 & done");
      expect(notes).toEqual([expect.stringMatching(/Background processes were killed.*limit of 100/)]);
      expect(await sh(`echo free | cat; ${COUNT_BACKGROUND}`)).toMatchObject({ stdout: "free\n0\n", notes: [] });
    });

    test("a process that takes every place as it comes free does not keep the next command from running", async () => {
      const { sh, sandbox } = await leased({ limits: { processes: 60 } });
      const program = `import os, time
time.sleep(0.2)
for attempt in range(3000):
  try:
    if os.fork() == 0: time.sleep(30); break
  except OSError: open('/full', 'w'); time.sleep(0.01)`;
      await sh(`python -c "${program}" >/dev/null 2>&1 &`);
      await expect.poll(() => sandbox.stat("/full")).toBeDefined();
      expect(await sh("echo free | cat")).toMatchObject({
        stdout: "free\n",
        notes: expect.arrayContaining([expect.stringContaining("Background processes were killed")]),
      });
    });

    test("a writer is stopped at the disk limit, and deleting helps even after a freeze", async () => {
      const { disks } = await open({ limits: { diskMb: 16 } });
      const filling = await started(disks, "a");
      const filled = await bash(
        filling.sandbox,
        "mkdir /d; for n in $(seq 300); do head -c 1M /dev/zero >/d/$n; sleep 0.05; done",
      );
      expect(filled.exitCode).toBe(137);
      expect(filled.notes).toContainEqual(expect.stringContaining("disk limit of 16 MB"));
      await expect(filling.sandbox.write("/more", Buffer.alloc(1e6))).rejects.toMatchObject({ code: "ENOSPC" });
      filling.release();
      await disks.pin("a");
      const { sandbox } = await started(disks, "a");
      await expect.poll(async () => (await bash(sandbox, "true")).notes).toHaveLength(1);
      expect(await bash(sandbox, "rm -r /d")).toMatchObject({ exitCode: 0, notes: [] });
      await sandbox.write("/more", Buffer.alloc(1e6));
    });
  });
}
