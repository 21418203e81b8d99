import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { kill } from "../descendants.ts";
import { KERNEL_FOLDERS } from "../files.ts";
import type { Requests, ScanAnswer, UsageAnswer } from "../messages.ts";
import { others } from "../stop-others.ts";
import { applyLayer } from "./apply-layer.ts";
import { DiskGuard } from "./disk-guard.ts";
import { Ledger } from "./ledger.ts";
import { statsOf } from "./walk.ts";
import { writeLayer } from "./write-layer.ts";

// A container starts with its image's files alone, and takes its own with it when it ends. These calls move them.

const EVERY_OTHER_PROCESS = -1;

const ledger = new Ledger("", new Set([...KERNEL_FOLDERS, "/run", ...mountedFiles()]));
let guard: DiskGuard | undefined;

/** The place of the folder may be in memory, so its files go elsewhere. */
export function view({ folder }: Requests["view"]): void {
  mkdirSync("/var/tmp", { recursive: true });
  symlinkSync(mkdtempSync("/var/tmp/"), folder);
}

export function apply({ folder, ...request }: Requests["apply"], layer: AsyncIterable<Buffer>): Promise<void> {
  return applyLayer(folder === undefined ? ledger : new Ledger(realpathSync(folder), new Set()), request, layer);
}

export async function track({ limitBytes }: Requests["track"]): Promise<void> {
  guard = new DiskGuard(limitBytes, () => ledger.usedBytes());
  guard.record(await ledger.begin());
  void guard.watch();
}

export async function scan({ generation, extent }: Requests["scan"]): Promise<ScanAnswer> {
  if (extent === "last") kill(EVERY_OTHER_PROCESS);
  const isAlone = others().length === 0;
  const answer = await ledger.scan(generation, extent === "quick");
  guard?.record(answer.usedBytes);
  return { ...answer, isAlone };
}

export function layer({ after }: Requests["layer"]): Iterable<Buffer> {
  return writeLayer(ledger, after);
}

export function usage(): UsageAnswer {
  return {
    usedBytes: guard?.usedBytes ?? 0,
    diskKills: guard?.kills ?? 0,
    memoryKills: cgroupCounter(["memory.events", "memory/memory.oom_control"], "oom_kill"),
    refusedForks: cgroupCounter(["pids.events", "pids/pids.events"], "max"),
  };
}

/** Such as /etc/hosts, which the platform writes for each container. */
function mountedFiles(): string[] {
  const mounts = readFileSync("/proc/self/mounts", "latin1").split("\n");
  return mounts.flatMap((line) => line.split(" ")[1] ?? []).filter((path) => statsOf(path)?.isFile());
}

/** The files are those of cgroup v2 and v1. gVisor shows neither. */
function cgroupCounter(files: string[], name: string): number {
  const file = files.map((file) => `/sys/fs/cgroup/${file}`).find(existsSync);
  return Number(file && new RegExp(`^${name} (\\d+)`, "m").exec(readFileSync(file, "latin1"))?.[1]) || 0;
}
