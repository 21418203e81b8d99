import { existsSync, readdirSync, readFileSync, statfsSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { kill } from "../../concurrency/processes.ts";
import { MAX_NAMED_PROCESSES } from "../messages.ts";
import { others } from "../stop-others.ts";

const EVERY_OTHER_PROCESS = -1;
const MAX_COMMAND_LENGTH = 200;
const DEATH_WAIT_MS = 2000;
const TMPFS = 0x01021994;

export async function killOthers(): Promise<void> {
  for (const deadline = Date.now() + DEATH_WAIT_MS; others().length > 0 && Date.now() < deadline; await sleep(1)) {
    kill(EVERY_OTHER_PROCESS);
  }
}

function unlessEnded<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    // The process has ended, or belongs to another user of the container.
    return undefined;
  }
}

function readProcess(pid: number, file: string, encoding: BufferEncoding): string {
  return unlessEnded(() => readFileSync(`/proc/${pid}/${file}`, encoding)) ?? "";
}

export function commandLines(): string[] {
  const lines = others().map((pid) => readProcess(pid, "cmdline", "utf8").replaceAll("\0", " ").trim());
  return [...new Set(lines.map((line) => line.slice(0, MAX_COMMAND_LENGTH)))]
    .filter(Boolean)
    .slice(0, MAX_NAMED_PROCESSES);
}

export function filesMappedBy(pid: number): string[] {
  return [...readProcess(pid, "maps", "latin1").matchAll(/^\S+ .w.s \S+ \S+ \S+ +(\/.*)$/gm)].map(
    ([, path = ""]) => path,
  );
}

/** The kernel gives a process's `task` folder a link for each thread, besides the usual two. */
export function countThreads(pids: number[]): number {
  return pids.reduce((sum, pid) => sum + (unlessEnded(() => statSync(`/proc/${pid}/task`).nlink - 2) ?? 0), 0);
}

/** A deleted file takes room for as long as a process has it open. */
export function deletedOpenBytes(): number {
  const sizes = new Map<string, number>();
  for (const pid of others()) {
    for (const descriptor of unlessEnded(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const path = `/proc/${pid}/fd/${descriptor}`;
      const stats = unlessEnded(() => statSync(path));
      const isOnDisk = stats?.isFile() && stats.nlink === 0 && unlessEnded(() => statfsSync(path).type) !== TMPFS;
      if (stats && isOnDisk) sizes.set(`${stats.dev} ${stats.ino}`, stats.blocks * 512);
    }
  }
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}

/** The files are those of cgroup v2 and v1. Only a container under runc shows them. */
export function cgroupCounter(files: string[], name: string): number {
  const file = files.map((file) => `/sys/fs/cgroup/${file}`).find(existsSync);
  return Number(file && new RegExp(`^${name} (\\d+)`, "m").exec(readFileSync(file, "latin1"))?.[1]) || 0;
}
