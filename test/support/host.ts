import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const LATER = "const { now } = Date; Date.now = () => now() + 2 * 86400000;";
/** Variables for a process that sweeps up what a crash left, which it does only after a day. */
export const TWO_DAYS_LATER = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(LATER)}` };

/** A small filesystem in memory, so that it can be filled. It needs root. */
export function memoryDisk(megabytes: number, inodes = 1_000_000) {
  const path = mkdtempSync(join(tmpdir(), "berth-small-"));
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${megabytes}m,nr_inodes=${inodes},mode=711`, "small", path]);
  return {
    path,
    /** Fails if anything still holds it. */
    remove() {
      execFileSync("umount", [path]);
      rmSync(path, { recursive: true });
    },
  };
}

/** Takes every byte that is left of a small filesystem, as another program might. Returns the way to give them back. */
export function fillUp(path: string) {
  const filler = join(path, "filler");
  for (const size of ["1M", "1k"])
    spawnSync("dd", ["if=/dev/zero", `of=${filler}`, `bs=${size}`, "oflag=append", "conv=notrunc"]);
  return () => rmSync(filler);
}

function read(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** The processes that run in, or have started, a sandbox of this data folder. */
export function processesOf(folder) {
  return readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid))
    .map((pid) => ({
      pid: Number(pid),
      command: read(pid, "cmdline"),
      parent: Number(/^PPid:\s*(\d+)/m.exec(read(pid, "status"))?.[1]),
    }))
    .filter((process, _, all) => {
      for (let each = process; each; each = all.find(({ pid }) => pid === each.parent)) {
        if (each.command.includes(folder)) return true;
      }
      return false;
    });
}

export const descriptorsOf = (pid) => readdirSync(`/proc/${pid}/fd`).length;
export const mountsBelow = (folder) =>
  read("self", "mounts")
    .split("\n")
    .filter((line) => line.includes(`${folder}/`));
