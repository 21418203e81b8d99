import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { removeTree, SANDBOX_ID } from "../../src/sandbox/drivers/local/host/system.ts";
import { bundleDisks } from "../support/bundled-disks.ts";
import { imageArchive, testRootfs } from "../support/images.ts";
import { runOn, TEST_LIMITS, type TestDiskOptions, testDisks } from "../support/sandbox.ts";
import { describeClients } from "../support/sandbox-clients-suite.ts";
import { describeExclusive } from "../support/sandbox-exclusive-suite.ts";
import { describeNetwork } from "../support/sandbox-network-suite.ts";
import { describeDriver } from "../support/sandbox-suite.ts";
import { tarOf } from "../support/tar-archive.ts";

const ORDINARY_ID = 65520;
const CHANGED = [expect.stringContaining("base image has changed")];

const rootfs = await testRootfs();
const home = fs.mkdtempSync(join(tmpdir(), "berth-images-"));
const { program, guestPath } = bundleDisks(home);
const sharedBases = join(home, "bases");
fs.chmodSync(home, 0o711);
fs.mkdirSync(sharedBases);

/** The test system with a layer that takes away Node and the C++ library that Node needs. */
const withoutNode = await imageArchive(rootfs, "localhost/without-node:1", {
  layers: [
    gzipSync(
      tarOf([
        { path: "usr/local/bin/.wh..wh..opq" },
        { path: `usr/lib/${execFileSync("uname", ["-m"]).toString().trim()}-linux-gnu/.wh.libstdc++.so.6` },
        { path: "opt/tools/hello", content: "#!/bin/sh\necho hello $WHO", mode: 0o4755 },
      ]),
    ),
  ],
  config: { Env: ["PATH=/opt/tools:/usr/sbin:/usr/bin", "WHO=it's $me", "NODE_OPTIONS=--require /missing.js"] },
});
afterAll(() => Promise.all([home, withoutNode].map(removeTree)));

/** A folder like the `home` of test disks. Unless it `sharesBases`, its image is unpacked anew. */
function newHome(sharesBases = false) {
  const made = fs.mkdtempSync(join(home, "own-"));
  fs.chmodSync(made, 0o711);
  fs.mkdirSync(join(made, "sandboxes"));
  if (sharesBases) fs.symlinkSync(sharedBases, join(made, "sandboxes/bases"));
  return made;
}

const disksOn = (image: string, options: TestDiskOptions = {}) =>
  testDisks({ ...options, image, home: options.home ?? newHome(true) });

async function open(image: string, home?: string) {
  const made = await disksOn(image, { home });
  onTestFinished(made.dispose);
  const notices = (disk: string) => made.disks.withLease(disk, (lease) => lease.takeNotices());
  return { ...made, notices, run: (disk: string, script: string) => runOn(made.disks, disk, script) };
}

/** A root filesystem with nothing but bash and /version, which is quick to unpack. */
function tinyRootfs(version: string) {
  const root = fs.mkdtempSync(join(home, "tiny-"));
  const libraries = execFileSync("ldd", ["/bin/bash"], { encoding: "utf8" }).match(/\/\S+/g) ?? [];
  execFileSync("cp", ["-L", "--parents", "/bin/bash", ...libraries, root]);
  fs.writeFileSync(join(root, "version"), version);
  return root;
}

for (const suite of [describeDriver, describeNetwork, describeClients, describeExclusive]) {
  suite("local driver on an image", (options) => disksOn(rootfs, options));
}

const INSTALL = `mkdir -p /tmp/repo /tmp/tool/DEBIAN /tmp/tool/usr/bin /tmp/tool/var/lib/tool; cd /tmp/tool; chmod -R 755 .
  printf 'Package: tool\\nVersion: 1\\nArchitecture: all\\nMaintainer: none\\nDescription: test\\n' >DEBIAN/control
  printf '#!/bin/sh -e\\nuseradd --system tool\\nchown tool:tool /var/lib/tool\\n' >DEBIAN/postinst
  printf '#!/bin/sh\\necho from apt' >usr/bin/tool; chmod 755 DEBIAN/postinst usr/bin/tool
  dpkg-deb --build . ../repo/tool.deb >&2; cd ../repo
  { cat ../tool/DEBIAN/control; echo "Filename: ./tool.deb"; echo "Size: $(stat -c %s tool.deb)"
    echo "SHA256: $(sha256sum tool.deb | cut -c-64)"; } >Packages
  echo 'deb [trusted=yes] file:/tmp/repo ./' >/etc/apt/sources.list
  apt-get update >&2; apt-get install -y tool >&2`;

describe("an image", () => {
  test("takes the place of the host's system, with files that can be edited in place", async () => {
    const { disks, run, driver } = await open(rootfs);
    await disks.create("a");
    expect(await run("a", "echo >>/usr/bin/yes; ls /usr/bin/bwrap || echo absent; env | grep -c ^LD_ || :")).toBe(
      "absent\n0",
    );
    const findings = await driver.diagnose();
    expect(findings[0]).toMatchObject({ status: "ok", detail: expect.stringContaining(rootfs) });
    expect(findings.at(-1)).toMatchObject({ name: "basics", status: "ok" });
  });

  test.each([
    ["root", undefined],
    ["an ordinary user", ORDINARY_ID],
  ])("without Node is unpacked once by processes of %s, and keeps what apt installs", async (_, uid) => {
    const own = newHome();
    const folder = join(own, "sandboxes");
    for (const path of uid ? [own, folder] : []) fs.chownSync(path, uid, uid);
    const options = JSON.stringify({ folder, guestPath, image: withoutNode, limits: TEST_LIMITS });
    const [first, second] = [1, 2].map(() => {
      const child = spawn("sh", ["-c", 'umask 077; exec "$@"', "sh", process.execPath, program, options], {
        stdio: ["ignore", "inherit", "inherit", "ipc"],
        cwd: folder,
        uid,
        gid: uid,
      });
      onTestFinished(() => void child.kill("SIGKILL"));
      return async (name, ...args) => {
        child.send({ name, args });
        const [{ result, error }] = await once(child, "message");
        if (error) throw new Error(error);
        return result;
      };
    });
    await first("create", "a");
    fs.mkdirSync(join(folder, "bases"), { recursive: true });
    if (uid) fs.chownSync(join(folder, "bases"), uid, uid);
    const drafts = new Set();
    const watcher = fs.watch(join(folder, "bases"), (_event, name) => name?.startsWith("draft-") && drafts.add(name));
    await Promise.all([first("check"), second("check")]).finally(() => watcher.close());
    // The image, and the guest's Node.
    expect(drafts.size).toBe(2);
    const strays = [
      "-mindepth",
      "2",
      "-path",
      "*/root/*",
      "(",
      "!",
      "-uid",
      `${uid ?? SANDBOX_ID}`,
      "-o",
      "-perm",
      "/6000",
      ")",
    ];
    expect(execFileSync("find", [join(folder, "bases"), ...strays]).toString()).toBe("");

    expect(await first("run", "a", "hello; type node")).toMatchObject({ stdout: "hello it's $me\n", exitCode: 1 });
    // Apt needs the C++ library too.
    const library = "$(ls -d /usr/lib/*-linux-gnu)/libstdc++.so.6";
    const installed = await first("run", "a", `set -e; ln -s ${library}.* ${library}; ${INSTALL}`);
    expect(installed.exitCode, installed.stderr).toBe(0);
    const { stdout } = await second("run", "a", "tool; id -un tool; dpkg -s tool | grep ^Status");
    expect(stdout).toBe("from apt\ntool\nStatus: install ok installed\n");
  });

  test.each([
    ["no such file or folder", () => "ubuntu:24.04"],
    ["no /bin/bash", () => fs.mkdtempSync(join(home, "empty-"))],
    ["data folder is inside it", () => home],
  ])("is refused, and nothing is left: %s", async (reason, image) => {
    const { driver, folder } = await open(image(), newHome());
    const message = expect.stringMatching(`${reason}.*\n.*docker save`);
    await expect(driver.check()).rejects.toMatchObject({ code: "failed_precondition", message });
    expect(fs.readdirSync(join(folder, "bases"))).toEqual([]);
  });
});

describe("after the image has changed", () => {
  const VERSION = 'echo "$(</version)"';

  async function upgraded() {
    const image = tinyRootfs("old");
    const before = await open(image, newHome());
    for (const [disk, file] of Object.entries({ plain: "/workspace/note", installed: "/usr/tool" })) {
      await before.disks.create(disk);
      await before.run(disk, `echo kept >${file}`);
    }
    const oldBase = join(before.folder, "bases", (await before.stateOf("plain")).image);
    await before.close();
    fs.utimesSync(oldBase, 0, 0);
    fs.writeFileSync(join(image, "version"), "new");
    const after = await open(image, before.home);
    await after.disks.check();
    await after.disks.sweep();
    return { ...after, oldBase };
  }

  test("environments stay on their base, and so do forks that inherit packages", async () => {
    const { disks, run, notices } = await upgraded();
    await disks.create("fresh");
    for (const disk of ["plain", "installed"]) await disks.create(`${disk}-fork`, [disk]);
    const seen = {};
    for (const disk of ["plain", "installed-fork", "plain-fork", "fresh"]) {
      seen[disk] = [await notices(disk), await run(disk, VERSION)];
    }
    expect(seen).toEqual({
      plain: [[], "old"],
      "installed-fork": [[], "old"],
      "plain-fork": [CHANGED, "new"],
      fresh: [[], "new"],
    });
  });

  test("one whose base is gone moves on with its files, and is told", async () => {
    const { run, notices, oldBase } = await upgraded();
    await removeTree(oldBase);
    expect(await notices("installed")).toEqual(CHANGED);
    expect(await run("installed", `${VERSION} "$(</usr/tool)"`)).toBe("new kept");
  });

  test("a deletion survives when the layers are made again on the old base", async () => {
    const before = await open(rootfs);
    await before.disks.create("a");
    await before.run("a", "rm /usr/bin/yes /etc/debian_version");
    await before.close();
    await removeTree(join(before.folder, "layers"));
    const { run } = await open(tinyRootfs("new"), before.home);
    expect(await run("a", "ls /usr/bin/yes /etc/debian_version /usr/bin/git || :")).toBe("/usr/bin/git");
  });
});
