import * as fs from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { FLATTEN_ABOVE, MAX_MOUNTABLE } from "../src/sandbox/drivers/local/flatten.ts";
import { IS_ROOT, SANDBOX_ID } from "../src/sandbox/drivers/local/host/system.ts";
import { download } from "./support/open-disks.ts";
import { runOn, started, type TestDiskOptions, testDisks } from "./support/sandbox.ts";
import { downloaded } from "./support/sandbox-suite.ts";

async function open(options?: TestDiskOptions) {
  const made = await testDisks(options);
  onTestFinished(made.dispose);
  await made.disks.create("a");
  const manifestPath = (disk: string) => join(made.folder, "disks", disk, "manifest.json");
  const manifest = (disk: string) => JSON.parse(fs.readFileSync(manifestPath(disk), "utf8"));
  return {
    ...made,
    manifest,
    manifestPath,
    run: (disk: string, script: string) => runOn(made.disks, disk, script),
    entries: (name: string) => fs.readdirSync(join(made.folder, name)),
    /** Adds layers of one file each from the host, which is much quicker than a turn for each. */
    async addLayers(disk: string, count: number, name: (index: number) => string) {
      for (let index = 0; index < count; index++) {
        const file = join(made.folder, "layers", manifest(disk).writable, "root", name(index));
        fs.writeFileSync(file, `${index}`);
        if (IS_ROOT) fs.chownSync(file, SANDBOX_ID, SANDBOX_ID);
        await made.disks.pin(disk);
      }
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
    const absent = "/etc/shadow /etc/ssh /etc/ssl/private /etc/pip.conf /etc/npmrc /etc/gitconfig /etc/machine-id /sys";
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
    const { run, folder, manifest } = await open();
    await run("a", "touch /file");
    const { uid } = fs.statSync(join(folder, "layers", manifest("a").writable, "root/file"));
    expect(uid).toBe(IS_ROOT ? SANDBOX_ID : process.getuid?.());
    expect(fs.statSync(folder).mode & 0o777).toBe(IS_ROOT ? 0o710 : 0o700);
  });
});

describe("layers", () => {
  test("forks share one frozen layer, and the last user takes it along", async () => {
    const { disks, run, entries } = await open();
    await run("a", "mkdir -p /d/e; touch /d/e/f; chmod 0 /d/e /d");
    const forks = Array.from({ length: 50 }, (_, index) => `fork-${index}`);
    await Promise.all(forks.map((fork) => disks.create(fork, ["a"])));
    expect(entries("layers")).toHaveLength(1 + 1 + forks.length);
    (await download(disks, "a")).destroy();
    await Promise.all(["a", ...forks].map((disk) => disks.remove(disk)));
    await expect.poll(() => ["layers", "disks", "pins", "scratch"].flatMap(entries)).toEqual([]);
  });

  test("hundreds of freezes change nothing that a sandbox or a download sees", async () => {
    const { disks, run, manifest, addLayers, entries } = await open();
    await run("a", "head -c 5M /dev/zero >/big; mkdir /low /swap; touch /low/kept /low/deleted /swap/x /file");
    await disks.create("sibling", ["a"]);
    await run(
      "a",
      `rm -r /low/deleted /swap /file /usr/bin/yes /etc/hosts /var; mkdir /var /file; ln -s low /swap
      echo 1 >/usr/local/bin/tool; ln /usr/local/bin/tool /usr/local/bin/twin; mkfifo /pipe
      touch -d 2001-01-01 $'/low/odd\\n* name' /low; mkdir -m 0 /locked`,
    );
    const survey = `find /big /low /swap /file /var /pipe /locked /usr/local/bin /usr/bin/y* /etc/h* -printf '%p %y %m %T@ %l\\n' | sort
      stat -c %h /usr/local/bin/twin`;
    const before = { seen: await run("a", survey), download: await downloaded(disks, "a") };
    await addLayers("a", 250, () => "counter");
    const mark = (await disks.pin("a")).snapshot;
    await addLayers("a", 15, () => "recent");
    expect(await run("a", survey)).toBe(before.seen);
    expect(await run("a", "cat /counter")).toBe("249");
    expect(await downloaded(disks, "a", mark)).toEqual(["./recent"]);
    expect(await downloaded(disks, "a")).toEqual([...before.download, "./counter", "./recent"].sort());
    expect(manifest("a").frozen[0]).toBe(manifest("sibling").frozen[0]);
    expect(entries("layers").length).toBeLessThan(FLATTEN_ABOVE + 6);
  });

  test("stacking more layers than a mount takes still works", async () => {
    const { disks, run, addLayers } = await open();
    const sources = ["b", "c", "d", "e"];
    for (const disk of sources) {
      await disks.create(disk);
      await addLayers(disk, MAX_MOUNTABLE / 3, (index) => `stacked-${disk}${index}`);
    }
    await disks.create("all", sources);
    await disks.create("most", sources.slice(1));
    expect(await run("all", "ls /stacked-* | wc -l")).toBe("240");
    expect(await run("most", "ls /stacked-* | wc -l")).toBe("180");
  });

  test("a lost layer or a damaged manifest is an error, never an empty disk", async () => {
    const { disks, folder, manifest, manifestPath } = await open();
    await disks.create("b");
    fs.rmSync(join(folder, "layers", manifest("a").writable), { recursive: true });
    fs.writeFileSync(manifestPath("b"), "");
    for (const disk of ["a", "b"]) await expect(started(disks, disk)).rejects.toMatchObject({ code: "not_found" });
    await disks.remove("a");
  });

  test("what a killed process left is swept once it is old", async () => {
    const { disks, folder, entries } = await open();
    fs.renameSync(join(folder, "disks/a"), join(folder, "scratch/half-removed"));
    fs.utimesSync(join(folder, "scratch/half-removed"), 0, 0);
    await disks.check();
    expect(["layers", "pins", "scratch"].flatMap(entries)).toEqual([]);
  });

  test("layers that lost their user are swept, unless they are new or a damaged disk may own them", async () => {
    const { driver, disks, folder, entries, manifestPath } = await open();
    await disks.create("b", ["a"]);
    const inUse = entries("layers");
    const leftovers = { never_used: "root", emptied: "users", forgotten: "users/0123" };
    for (const [layer, path] of Object.entries(leftovers)) {
      fs.mkdirSync(join(folder, "layers", layer, path.split("/")[0]), { recursive: true });
      if (path.includes("/")) fs.writeFileSync(join(folder, "layers", layer, path), "");
    }
    const all = entries("layers");
    const sweepAfter = async (days) => {
      vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + days * 86_400_000 });
      await driver.sweep().finally(vi.useRealTimers);
      return entries("layers");
    };
    expect(await sweepAfter(0)).toEqual(all);

    const manifest = fs.readFileSync(manifestPath("b"));
    fs.writeFileSync(manifestPath("b"), "");
    expect(await sweepAfter(2)).toEqual(all);
    fs.writeFileSync(manifestPath("b"), manifest);
    expect(await sweepAfter(2)).toEqual(inUse);
    expect(all).toHaveLength(inUse.length + 3);
  });

  test("a sweep keeps the layers of a disk, even if a copy of the folder dropped the empty files", async () => {
    const { driver, disks, folder, entries } = await open();
    await disks.create("b");
    const layers = entries("layers");
    const users = layers.map((layer) => join(folder, "layers", layer, "users"));
    for (const path of users) fs.rmSync(path, { recursive: true });
    fs.mkdirSync(users[0]);
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 2 * 86_400_000 });
    await driver.sweep().finally(vi.useRealTimers);
    expect(entries("layers")).toEqual(layers);
  });

  test("a run is told once that the base has changed, and so is a fork's", async () => {
    const { disks, manifest, manifestPath } = await open();
    fs.writeFileSync(manifestPath("a"), JSON.stringify({ ...manifest("a"), base: "0123" }));
    await disks.create("b", ["a"]);
    const notices = [];
    for (const disk of ["a", "a", "b"]) {
      const lease = await started(disks, disk);
      notices.push(lease.takeNotices());
      lease.release();
    }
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
