import { readFileSync, readlinkSync } from "node:fs";
import { unlessThrown } from "../protocol/errors.ts";

export function kill(pid: number, signal: NodeJS.Signals = "SIGKILL"): void {
  // It may have exited already.
  unlessThrown(() => process.kill(pid, signal));
}

/** Empty for what cannot be read: kernel files come and go with processes and configuration. */
export function readKernelFile(path: string): string {
  return unlessThrown(() => readFileSync(path, "utf8").trim()) ?? "";
}

/** The fields of a process's or thread's `stat`, from its state on. It chooses its own name, so go by the last bracket. */
export function statFields(folder: string): string[] {
  const stat = readKernelFile(`${folder}/stat`);
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
}

/** Process ids mean the same within one boot and one namespace. Undefined where there is no /proc. */
export function placeOfThisProcess(): string | undefined {
  if (process.platform !== "linux") return undefined;
  return `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
}

/** A living process's start time, which tells it from a later one with the same id. */
export function startOf(pid: number): string | undefined {
  const fields = statFields(`/proc/${pid}`);
  return fields[0] === "Z" ? undefined : fields[19];
}
