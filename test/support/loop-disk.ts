import { execFile, execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const run = promisify(execFile);

/** The ioctl that stops a filesystem, with the flag that keeps it from writing out its journal or its cache. */
const SHUT_DOWN = `import fcntl, os, struct, sys
fcntl.ioctl(os.open(sys.argv[1], os.O_RDONLY), 0x8004587D, struct.pack("I", 2))`;

/** An ext4 filesystem in a file, which can lose its power. It needs root. */
export function loopDisk(megabytes: number, ...mkfsOptions: string[]) {
  const home = mkdtempSync(join(tmpdir(), "berth-loop-"));
  const [image, path] = [join(home, "image"), join(home, "mount")];
  chmodSync(home, 0o711);
  writeFileSync(image, "");
  truncateSync(image, megabytes * 2 ** 20);
  execFileSync("mkfs.ext4", ["-q", "-m", "0", ...mkfsOptions, image]);
  // By default ext4 flushes for programs that forget to, and commits every five seconds. Either would hide a fault.
  const mount = () => execFileSync("mount", ["--mkdir", "-o", "loop,noauto_da_alloc,commit=600", image, path]);
  mount();

  /** The sandboxes of a killed server take a moment to let go, in mount namespaces of their own too. */
  async function unmount() {
    await run("umount", ["--lazy", path]);
    // This also ends the mount's copies in the namespaces that other tests have made meanwhile.
    rmdirSync(path);
    while ((await run("losetup", ["--associated", image])).stdout) await sleep(25);
  }
  return {
    path,
    /** From here on, all that was not flushed is lost, and every access fails. */
    cutPower: () => run("/usr/bin/python3", ["-c", SHUT_DOWN, path]),
    restorePower: () => unmount().then(mount),
    remove: () => unmount().then(() => rmSync(home, { recursive: true })),
  };
}
