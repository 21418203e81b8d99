import { readdirSync } from "node:fs";
import { kill, readKernelFile } from "../concurrency/processes.ts";

/*
 * A command's processes are recognised by their limit on file locks, which is set to a number of the command's own.
 * Linux does not enforce that limit, and unlike a parent, a session or a variable, it survives a double fork, `setsid`
 * and `env -i`.
 */

let lastMark = 1_000_000_000;

export function newMark(): number {
  return ++lastMark;
}

export function killDescendants(leader: number | undefined, mark: number): void {
  // The leader may not have marked itself yet.
  if (leader !== undefined) kill(-leader);
  const killed = new Set<string>();
  // A process can fork between being listed and being killed, so look until nothing new turns up.
  for (let before = -1; before !== killed.size; ) {
    before = killed.size;
    for (const pid of readdirSync("/proc")) {
      if (!/^\d+$/.test(pid) || killed.has(pid) || markOf(pid) !== mark) continue;
      kill(Number(pid));
      killed.add(pid);
    }
  }
}

function markOf(pid: string): number {
  return Number(/^Max file locks +\S+ +(\d+)/m.exec(readKernelFile(`/proc/${pid}/limits`))?.[1]);
}
