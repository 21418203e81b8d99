import { closeSync, readdirSync, readFileSync } from "node:fs";
import { hasCode } from "../protocol/errors.ts";

const O_CLOEXEC = 0o2000000;

/** A descriptor that the server inherited crosses Node and bubblewrap, and would open a host file to every command. */
export function closeInheritedDescriptors(): void {
  for (const descriptor of readdirSync("/proc/self/fd").map(Number)) {
    if (descriptor > 2 && survivesExec(descriptor)) closeSync(descriptor);
  }
}

/** None of Node's own descriptors does. */
function survivesExec(descriptor: number): boolean {
  try {
    const flags = /^flags:\s+(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${descriptor}`, "latin1"))?.[1];
    return flags !== undefined && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
  } catch (error) {
    // The listing's own descriptor is closed by now.
    if (hasCode(error, "ENOENT")) return false;
    throw error;
  }
}
