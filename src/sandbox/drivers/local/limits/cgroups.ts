import { spawn } from "node:child_process";
import * as fs from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { readKernelFile } from "../../../../concurrency/processes.ts";
import { hasCode } from "../../../../protocol/errors.ts";
import type { Limits } from "../../../driver.ts";
import { HELPER_ENV, newId } from "../host/system.ts";
import { type CgroupParent, findCgroupParents } from "./cgroup-parents.ts";

export type Controller = "memory" | "pids" | "cpu";

const PREFIX = `berth-${process.pid}-${newId()}-`;
const CPU_PERIOD_US = 100_000;

/** Waits for this process to end, however it does, and removes the cgroups that it leaves. */
const JANITOR = `read -r _; for try in $(seq 100); do left=
  for prefix; do for group in "$prefix"*; do [ ! -d "$group" ] || rmdir "$group" || left=1; done; done
  [ "$left" ] || exit; sleep 0.1
done`;

let parents: CgroupParent[] | undefined;
let count = 0;

export function cgroupParents(): CgroupParent[] {
  if (parents) return parents;
  parents = findCgroupParents(readKernelFile("/proc/self/cgroup"), readKernelFile("/proc/self/mountinfo"));
  if (parents.length > 0) {
    const prefixes = parents.map(({ folder }) => join(folder, PREFIX));
    const options = { env: HELPER_ENV, cwd: "/", detached: true };
    const janitor = spawn("/bin/sh", ["-c", JANITOR, "sh", ...prefixes], {
      ...options,
      stdio: ["pipe", "ignore", "ignore"],
    });
    janitor.on("error", () => {}).unref();
    (janitor.stdin as Socket).unref();
  }
  return parents;
}

/** The cgroups of one sandbox: one in each hierarchy that can be written. */
export class Cgroups {
  readonly controllers: Controller[];
  /** A process joins by writing 0 to each. */
  readonly joinFiles: string[];
  private readonly groups: CgroupParent[];

  constructor(limits: Limits) {
    const within = cgroupParents();
    const name = PREFIX + ++count;
    this.groups = within.map((parent) => ({ ...parent, folder: join(parent.folder, name) }));
    this.controllers = within.flatMap((parent) => parent.controllers);
    // Moving one thread, as `tasks` does, spares the kernel a slow global lock.
    this.joinFiles = this.groups.map(({ folder, version }) => join(folder, version === 1 ? "tasks" : "cgroup.procs"));
    try {
      for (const group of this.groups) configure(group, limits);
    } catch (error) {
      this.remove();
      throw error;
    }
  }

  memoryKills(): number {
    return this.counter("memory", { 1: "memory.oom_control", 2: "memory.events" }, /^oom_kill (\d+)/m);
  }

  refusedForks(): number {
    return this.counter("pids", { 1: "pids.events", 2: "pids.events" }, /^max (\d+)/m);
  }

  remove(): void {
    for (const { folder } of this.groups) {
      try {
        fs.rmdirSync(folder);
      } catch {
        // It is still busy, and left to the janitor.
      }
    }
  }

  private counter(controller: Controller, files: Record<1 | 2, string>, pattern: RegExp): number {
    const group = this.groups.find(({ controllers }) => controllers.includes(controller));
    return Number((group && pattern.exec(readKernelFile(join(group.folder, files[group.version])))?.[1]) ?? 0);
  }
}

function configure({ folder, version, controllers }: CgroupParent, limits: Limits): void {
  const set = (file: string, value: string | number, ...harmless: string[]): void => {
    try {
      fs.writeFileSync(join(folder, file), String(value));
    } catch (error) {
      if (!hasCode(error, ...harmless)) throw error;
    }
  };
  fs.mkdirSync(folder);
  if (controllers.includes("memory")) {
    const bytes = limits.memoryMb * 1024 * 1024;
    set(version === 1 ? "memory.limit_in_bytes" : "memory.max", bytes);
    // A kernel that does not count swap lacks these files, and refuses to create them.
    if (version === 1) set("memory.memsw.limit_in_bytes", bytes, "EACCES");
    else set("memory.swap.max", 0, "EACCES");
  }
  if (controllers.includes("pids")) set("pids.max", limits.processes);
  if (controllers.includes("cpu")) {
    const quota = Math.max(Math.round(limits.cpus * CPU_PERIOD_US), 1000);
    // v1 refuses a quota above the parent's, which then applies.
    if (version === 1) set("cpu.cfs_quota_us", quota, "EINVAL");
    else set("cpu.max", `${quota} ${CPU_PERIOD_US}`);
  }
}
