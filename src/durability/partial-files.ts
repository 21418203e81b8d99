import { randomBytes } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";

const HOST = Buffer.from(hostname()).toString("hex").slice(0, 16);
const PARTIAL = new RegExp(`\\.berth-${HOST}-(\\d+)-[0-9a-f]+\\.partial$`);

/** A name under which a file or folder is written until it is whole. It says which process is writing it. */
export function partialPath(path: string): string {
  return `${path}.berth-${HOST}-${process.pid}-${randomBytes(4).toString("hex")}.partial`;
}

/** Deletes what processes of this machine were writing in a folder when they were killed. */
export function removePartials(folder: string): void {
  for (const name of readdirSync(folder)) {
    const pid = Number(PARTIAL.exec(name)?.[1]);
    if (pid && !isAlive(pid)) rmSync(join(folder, name), { recursive: true, force: true });
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
