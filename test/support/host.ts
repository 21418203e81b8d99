import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { shareBaseImages } from "./sandbox.ts";

/** A data folder on a small filesystem of its own, so that it can be filled. It needs root. */
export function smallDisk() {
  const path = mkdtempSync(join(tmpdir(), "berth-soak-"));
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=300m,mode=711", "soak", path]);
  shareBaseImages(join(path, "sandboxes"));
  const filler = join(path, "filler");
  return {
    path,
    fill: () => spawnSync("dd", ["if=/dev/zero", `of=${filler}`, "bs=1M"]),
    free: () => rmSync(filler, { force: true }),
    /** Fails if anything still holds it. */
    remove() {
      execFileSync("umount", [path]);
      rmSync(path, { recursive: true });
    },
  };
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
