import * as fs from "node:fs";
import { kill } from "./process-tree.ts";

/**
 * If Berth is killed just as bubblewrap forks, the child waits for ever for its dead parent, with the disk's lock open.
 * Each sandbox is a process group, so a bubblewrap that has outlived its group's leader is such a child.
 */
export function killStrandedHolders(lock: fs.Stats): void {
  for (const pid of fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    const { name, group } = statusOf(pid) ?? {};
    if (name !== "bwrap" || !group || group === "0" || (statusOf(group)?.state ?? "Z") !== "Z") continue;
    if (holds(pid, lock)) kill(Number(pid));
  }
}

function statusOf(pid: string): { name?: string; state?: string; group?: string } | undefined {
  try {
    const [, name, state, group] = /\((.*)\) (\S) \d+ (\d+)/s.exec(fs.readFileSync(`/proc/${pid}/stat`, "utf8")) ?? [];
    return { name, state, group };
  } catch {
    return undefined;
  }
}

function holds(pid: string, { dev, ino }: fs.Stats): boolean {
  try {
    const files = fs.readdirSync(`/proc/${pid}/fd`).map((descriptor) => fs.statSync(`/proc/${pid}/fd/${descriptor}`));
    return files.some((file) => file.dev === dev && file.ino === ino);
  } catch {
    // It has gone, or belongs to another user.
    return false;
  }
}
