import { readdirSync } from "node:fs";
import { readKernelFile, statFields } from "../../../../concurrency/processes.ts";

/** Between the outer stage's script and the guest come the inner bubblewrap and the sandbox's init. */
const LEVELS_OF_PLUMBING = 2;
const GUEST_PID_INSIDE = "2";

/** The host's ids of everything in a sandbox but the guest. It reads every process of the host. */
export function agentProcesses(scriptPid: number): number[] {
  const children = new Map<number, number[]>();
  for (const pid of pidsIn("/proc")) {
    const parent = Number(statFields(`/proc/${pid}`)[1]);
    if (!children.get(parent)?.push(pid)) children.set(parent, [pid]);
  }
  const below = (pids: number[]): number[] => pids.flatMap((pid) => children.get(pid) ?? []);
  let level = [scriptPid];
  for (let depth = 0; depth <= LEVELS_OF_PLUMBING; depth++) level = below(level);
  const guest = level.find((pid) => /^NSpid:.*\s(\d+)$/m.exec(statusOf(pid))?.[1] === GUEST_PID_INSIDE);
  const found: number[] = [];
  for (; level.length > 0; level = below(level)) found.push(...level);
  return found.filter((pid) => pid !== guest);
}

/** A quick upper bound on a sandbox's memory, from the outer stage's own /proc. */
export function memoryBoundKb(scriptPid: number): number {
  const proc = `/proc/${scriptPid}/root/proc`;
  try {
    return pidsIn(proc).reduce((sum, pid) => sum + residentKb(statusOf(pid, proc)), 0);
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}

/** Divides shared pages among their users, where the process lets that be read. */
export function memoryKb(pid: number): number {
  const proportional = sumOf(readKernelFile(`/proc/${pid}/smaps_rollup`), /^Pss_(?:Anon|Shmem):\s+(\d+)/gm);
  return proportional || residentKb(statusOf(pid));
}

function pidsIn(proc: string): number[] {
  return readdirSync(proc).map(Number).filter(Boolean);
}

function statusOf(pid: number, proc = "/proc"): string {
  return readKernelFile(`${proc}/${pid}/status`);
}

function residentKb(status: string): number {
  return sumOf(status, /^Rss(?:Anon|Shmem):\s+(\d+)/gm);
}

function sumOf(text: string, pattern: RegExp): number {
  return [...text.matchAll(pattern)].reduce((sum, [, number]) => sum + Number(number), 0);
}
