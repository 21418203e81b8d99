import * as fs from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { IDLE_LAYER_DAYS } from "../src/disks/disks.ts";
import { MAX_LAYERS } from "../src/disks/layer-plan.ts";
import { IS_ROOT, SANDBOX_ID } from "../src/sandbox/drivers/local/host/system.ts";
import { bash, runOn, started, type TestDiskOptions, testDisks } from "./support/sandbox.ts";
import { downloaded } from "./support/sandbox-suite.ts";

async function open(options?: TestDiskOptions) {
  const made = await testDisks(options);
  onTestFinished(made.dispose);
  await made.disks.create("a");
  const run = (disk: string, script: string) => runOn(made.disks, disk, script);
  const stop = (disk: string) => made.disks.withLease(disk, (lease) => lease.stop());
  return {
    ...made,
    run,
    stop,
    layerOf: (id: string) => join(made.folder, "layers", id),
    layers: () => fs.readdirSync(join(made.folder, "layers")),
    /** Leaves what the script writes in a layer of its own. */
    addLayer: (disk: string, script: string) =>
      run(disk, script).then(() => made.disks.withLease(disk, ({ copy }) => copy.freeze())),
    async sweepAfter(days: number) {
      vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + days * 86_400_000 });
      // Other tests are using the shared base images, which would seem abandoned.
      const bases = vi.spyOn(made.driver.bases, "sweep").mockResolvedValue();
      await made.disks.sweep().finally(() => [vi.useRealTimers(), bases.mockRestore()]);
      await made.disks.snapshots.objects.settled();
    },
  };
}

describe("isolation", () => {
  test("nothing of the server's variables, data or other environments can be found", async () => {
    vi.stubEnv("BERTH_TEST_TOKEN", "canary-variable");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { disks, run, folder } = await open();
    fs.writeFileSync(join(dirname(folder), "canary-data"), "");
    await disks.create("b");
    await run("b", "touch /workspace/canary-neighbour; setsid sleep 999 >/dev/null 2>&1 &");
    const search = `touch /tmp/canary-own; find / -path /proc -prune -o -path /usr -prune -o -name 'canary-*' -print
      cat /proc/[0-9]*/environ | grep -ac canary-variabl[e] || true; pgrep -cx sleep || true`;
    expect(await run("a", search)).toBe("/tmp/canary-own\n0\n0");
  });

  test("the views through which the guest compares layers cannot be written, and lead nowhere", async () => {
    const { disks, run } = await open();
    await disks.create("b");
    await run("b", "touch /canary-neighbour");
    const script = `for view in /proc/$PPID/fd/{6,7,8}; do [ $view/. -ef $view/.. ] && echo top; touch $view/x $view/root/x || echo refused; done
      find /proc/$PPID/fd/6/../.. -name 'canary-*'; ls /proc/self/fd | wc -l`;
    expect(await run("a", script)).toBe(`${"top\nrefused\n".repeat(3)}4`);
  });

  test("a link does not lead to the host's files", async () => {
    const { disks, run, folder } = await open();
    const hostFile = join(dirname(folder), "host-file");
    fs.writeFileSync(hostFile, "host", { mode: 0o666 });
    await run("a", `ln -s ${hostFile} /absolute; ln -s ../../../../../..${hostFile} /relative`);
    expect(await downloaded(disks, "a")).toEqual([]);
    const lease = await started(disks, "a");
    for (const link of ["/absolute", "/relative"]) {
      await expect(lease.sandbox.read(link)).rejects.toMatchObject({ code: "ENOENT" });
    }
    lease.release();
    await disks.remove("a");
    expect(fs.readFileSync(hostFile, "utf8")).toBe("host");
  });

  test("the host's homes, local software and private settings are absent", async () => {
    const { run } = await open();
    const absent = "/etc/shadow /etc/ssh /etc/ssl/private /etc/pip.conf /etc/npmrc /etc/machine-id /sys";
    expect(
      await run("a", `find /home /root /usr/etc /usr/src /usr/local/share -mindepth 1; ls -d ${absent} || true`),
    ).toBe("");
  });

  test("the host's loopback is out of reach, and there is no other interface", async () => {
    const server = createServer((socket) => socket.end());
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close());
    const { port } = server.address() as { port: number };
    const { run } = await open();
    expect(await run("a", `(: </dev/tcp/127.0.0.1/${port}) || echo refused; tail -n +2 /proc/net/route`)).toBe(
      "refused",
    );
  });

  test("seccomp is on, and namespaces and mounts are refused", async () => {
    const { run } = await open();
    const script =
      "awk '/^(CapBnd|NoNewPrivs|Seccomp):/ {print $2}' /proc/self/status; unshare -U true || mount -t tmpfs x /mnt || echo refused";
    expect(await run("a", script)).toBe("000000000000000a\n1\n2\nrefused");
  });

  test("files belong to an unprivileged id, in a folder that other users cannot enter", async () => {
    const { run, folder, stateOf } = await open();
    await run("a", "touch /file");
    const { uid } = fs.statSync(join(folder, "layers", (await stateOf("a")).upper.id, "root/file"));
    expect(uid).toBe(IS_ROOT ? SANDBOX_ID : process.getuid?.());
    expect(fs.statSync(folder).mode & 0o777).toBe(IS_ROOT ? 0o710 : 0o700);
  });
});

describe("layers", () => {
  test("forks share one layer and copy nothing, and the last of them takes it along", async () => {
    const { disks, db, run, layers } = await open();
    const objects = () => db.selectFrom("objects").select("id").execute();
    await run("a", "mkdir -p /d/e; head -c 1M /dev/urandom >/d/e/f; chmod 0 /d/e /d");
    const before = await objects();
    const forks = Array.from({ length: 50 }, (_, index) => `fork-${index}`);
    await Promise.all(forks.map((fork) => disks.create(fork, ["a"])));
    expect([layers().length, await objects()]).toEqual([1, before]);
    await Promise.all(["a", ...forks].map((disk) => disks.remove(disk)));
    await expect.poll(async () => [...layers(), ...(await objects())]).toEqual([]);
  });

  test("more restarts than a mount takes layers change nothing that a sandbox or a download sees", async () => {
    const { disks, run, stateOf, addLayer, layers } = await open();
    await run("a", "head -c 5M /dev/zero >/big; mkdir /low /swap; touch /low/kept /low/deleted /swap/x /file");
    await disks.create("sibling", ["a"]);
    await run(
      "a",
      `rm -r /low/deleted /swap /file /usr/bin/yes /etc/hosts /var; mkdir /var /file; ln -s low /swap
      echo 1 >/usr/local/bin/tool; ln /usr/local/bin/tool /usr/local/bin/twin; mkfifo /pipe
      touch -d 2001-01-01 $'/low/odd\\n* name' /low; mkdir -m 0 /locked`,
    );
    const survey = `find /big /low /swap /file /var /pipe /locked /usr/local/bin /usr/bin/y* /etc/h* -printf '%p %y %m %Ts %l\\n' | sort
      stat -c %h /usr/local/bin/twin`;
    const before = { seen: await run("a", survey), download: await downloaded(disks, "a") };
    for (let count = 1; count <= MAX_LAYERS + 1; count++) await addLayer("a", `echo ${count} >/counter`);
    expect(await run("a", survey)).toBe(before.seen);
    expect(await run("a", "cat /counter")).toBe(`${MAX_LAYERS + 1}`);
    expect(await downloaded(disks, "a")).toEqual([...before.download, "./counter"].sort());
    expect((await stateOf("a")).layers[0]).toEqual((await stateOf("sibling")).layers[0]);
    await expect.poll(() => layers().length).toBeLessThan(6);
  });

  test("a folder can be renamed in one call after a restart, until a fork shares it", async () => {
    const { disks, run, stop, layers } = await open();
    const rename = (from, to) => run("a", `python -c "import os; os.rename('${from}', '${to}')"`);
    await run("a", "mkdir -p /one/inner");
    await stop("a");
    await rename("/one", "/two");
    await stop("a");
    await disks.createAt("branch", (await disks.pin("a")).snapshot, "a");
    await rename("/two", "/three");
    expect([layers().length, await run("branch", "ls /two; ls /three || :")]).toEqual([1, "inner"]);
    await disks.create("fork", ["a"]);
    await expect(rename("/three", "/four")).rejects.toThrow("Invalid cross-device link");
  });

  test("a layer that is lost, or that a power cut may have damaged, is made again from the snapshot", async () => {
    const { run, stateOf, addLayer, layerOf } = await open();
    for (const name of ["one", "two", "three"]) await addLayer("a", `echo ${name} >/${name}`);
    const [, second, third] = (await stateOf("a")).layers.map(({ id }) => layerOf(id));
    fs.rmSync(third, { recursive: true });
    for (const mark of fs.readdirSync(second).filter((name) => name.startsWith("boot-"))) fs.rmSync(join(second, mark));
    fs.truncateSync(join(second, "root/two"));
    expect(await run("a", "cat /one /two /three")).toBe("one\ntwo\nthree");
  });

  test("a disk whose agent deleted what the guest needs to start can still be read", async () => {
    const { disks, addLayer } = await open();
    await addLayer("a", "echo kept >/file; rm /lib /lib64 -f");
    const { sandbox } = await started(disks, "a");
    expect(await sandbox.stat("/file")).toMatchObject({ size: 5 });
    await expect(sandbox.stat("/lib")).rejects.toMatchObject({ code: "ENOENT" });
  });

  test("a turn that writes thousands of files leaves them below the next, unless a process would end", async () => {
    const { disks, run, stateOf } = await open();
    await disks.create("b");
    const many = "mkdir /many; cd /many; seq 2500 | xargs touch";
    await disks.withLease("a", async (lease) => {
      await lease.start();
      const exec = (script) =>
        lease.sandbox.exec({ argv: ["bash", "-c", script], timeoutMs: 60_000, maxOutputBytes: 999 });
      await exec(many.replaceAll("/many", "/early"));
      await lease.checkpoint();
      // Within the turn, the folder can still be renamed in one call.
      expect((await exec(`python3 -c 'import os; os.rename("/early", "/many")'`)).stderr).toBe("");
      await lease.checkpoint({ endsTurn: true });
    });
    await run("b", `${many}; setsid sleep 999 >/dev/null 2>&1 &`);
    expect([await run("a", "ls /many | wc -l"), await run("b", "pgrep -cx sleep")]).toEqual(["2500", "1"]);
    expect([(await stateOf("a")).layers.length, (await stateOf("b")).layers.length]).toEqual([1, 0]);
  });

  test("layers that hold mostly what has been replaced are given up", async () => {
    const { disks, run, stateOf } = await open();
    for (let round = 0; round < 4; round++) {
      await run("a", "head -c 24M /dev/urandom >/big");
      await disks.create(`fork-${round}`, ["a"]);
      expect((await stateOf("a")).layers).toHaveLength(1);
    }
  });

  test("an idle disk loses its layers and none of its files", async () => {
    const { run, stop, addLayer, layers, sweepAfter } = await open();
    await addLayer("a", "echo kept >/file");
    await stop("a");
    await sweepAfter(IDLE_LAYER_DAYS - 0.1);
    expect(layers()).toHaveLength(1);
    await sweepAfter(IDLE_LAYER_DAYS + 0.1);
    expect(layers()).toEqual([]);
    expect(await run("a", "cat /file")).toBe("kept");
  });

  test("what a killed process left is swept once it is old", async () => {
    const { disks, db, driver, run, stop, layers, sweepAfter } = await open();
    const { snapshots } = disks;
    await run("a", "head -c 1M /dev/urandom >/big");
    await disks.pin("a");
    await stop("a");
    await disks.remove("a");
    await snapshots.objects.putBlob("unheld", Buffer.of(1));
    driver.layers.prepare(await snapshots.objects.addLayer());
    driver.layers.prepare();
    const left = async () => [layers().length, (await db.selectFrom("objects").select("id").execute()).length];
    await sweepAfter(0.9);
    expect(await left()).toEqual([2, 4]);
    await sweepAfter(1.1);
    expect(await left()).toEqual([0, 0]);
  });

  test("a guest that the agent has stopped does not let a writer past the hard limit", async () => {
    const { disks } = await open({ limits: { diskMb: 16 } });
    const { sandbox } = await started(disks, "a");
    const writer = "kill -STOP $PPID; for n in $(seq 200); do head -c 5M /dev/zero >/big$n; sleep 0.05; done";
    await expect(bash(sandbox, writer)).rejects.toThrow(/wrote past the disk limit/);
    expect(await bash(sandbox, "ls /big*")).toMatchObject({
      stdout: "",
      notes: [expect.stringContaining("thrown away")],
    });
  });

  test("a run is told once that the base has changed, and so is a fork's", async () => {
    const { disks } = await open();
    await disks.withLease("a", ({ copy }) => copy.disk.save({ image: "0123" }));
    await disks.create("b", ["a"]);
    const notices = [];
    for (const disk of ["a", "a", "b"]) notices.push(await disks.withLease(disk, (lease) => lease.takeNotices()));
    const changed = [expect.stringContaining("base image has changed")];
    expect(notices).toEqual([changed, [], changed]);
  });
});

describe("checks", () => {
  test("a working host passes, and each limit is accounted for", async () => {
    const { driver } = await open();
    const findings = await driver.diagnose();
    expect(findings.map(({ name }) => name)).toEqual([
      "sandbox",
      "memory limit",
      "process limit",
      "CPU limit",
      "disk limit",
      "basics",
    ]);
    expect(findings.filter(({ status, fix }) => status === "fail" || (status === "warn" && !fix))).toEqual([]);
  });

  test("an old bubblewrap is named, and nothing runs", async () => {
    const { disks, driver, folder, run } = await open();
    const script =
      '#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap 0.6.1 && exit\necho "bwrap: Unknown option" >&2; exit 1';
    fs.writeFileSync(join(dirname(folder), "bwrap"), script, { mode: 0o755 });
    vi.stubEnv("PATH", `${dirname(folder)}:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    await expect(disks.check()).rejects.toMatchObject({
      code: "failed_precondition",
      message: expect.stringContaining("0.6.1"),
    });
    await expect(run("a", "true")).rejects.toThrow("0.8 or newer");
    expect(await driver.diagnose()).toMatchObject([{ status: "fail", fix: expect.stringContaining("Upgrade") }]);
    vi.unstubAllEnvs();
    await disks.check();
  });
});
