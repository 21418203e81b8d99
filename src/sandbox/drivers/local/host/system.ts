import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { sha256 } from "../../../../protocol/sha256.ts";

/** The host user and group of root's sandboxes. Debian and systemd both leave this number to no account. */
export const SANDBOX_ID = 65521;
export const IS_ROOT = process.getuid?.() === 0;
export const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";
/** Helpers never get the server's variables. */
export const HELPER_ENV = { PATH: SYSTEM_PATH, LC_ALL: "C" };
const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

export async function run(
  argv: [string, ...string[]],
  options: { cwd?: string; uid?: number; gid?: number } = {},
): Promise<string> {
  const [program, ...args] = argv;
  return (await promisify(execFile)(program, args, { env: HELPER_ENV, ...options })).stdout;
}

/** Node has no call for syncfs(2). */
export async function flushFilesystem(path: string): Promise<void> {
  await run(["sync", "-f", path]);
}

export function findProgram(name: string, path = SYSTEM_PATH): string | undefined {
  const folders = path.split(":").filter((folder) => folder.startsWith("/"));
  return folders.map((folder) => join(folder, name)).find((file) => fs.existsSync(file));
}

/** Short, because a mount's options hold the id of every layer. */
export function newId(): string {
  return randomBytes(7).toString("hex");
}

export function shortHash(facts: unknown[]): string {
  return sha256(JSON.stringify(facts)).slice(0, 16);
}

/** A folder that the sandbox's id may pass through, whatever the umask. */
export function makePassage(path: string): void {
  fs.mkdirSync(path, { recursive: true });
  fs.chmodSync(path, 0o711);
}

export function makeSandboxFolder(path: string): void {
  fs.mkdirSync(path, { recursive: true });
  fs.chmodSync(path, 0o755);
  if (IS_ROOT) fs.chownSync(path, SANDBOX_ID, SANDBOX_ID);
}

/** With all that is below them. No link is followed. */
export async function giveToSandbox(...paths: string[]): Promise<void> {
  if (IS_ROOT) await run(["chown", "-hR", `${SANDBOX_ID}:${SANDBOX_ID}`, ...paths]);
}

/** Copes with what an agent leaves: any depth, and folders of mode 000. Neither program follows links. */
export async function removeTree(...paths: string[]): Promise<void> {
  const script = 'rm -rf -- "$@" 2>/dev/null || { chmod -R u+rwX -- "$@"; rm -rf -- "$@"; }';
  await run(["/bin/sh", "-c", script, "sh", ...paths]);
}

/** Whether it exists, and nothing has touched it for a day. */
export function isAbandoned(path: string): boolean {
  const limit = Date.now() - ABANDONED_AFTER_MS;
  return (fs.lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? limit) < limit;
}

export function abandonedIn(folder: string): string[] {
  const paths = fs.readdirSync(folder).map((name) => join(folder, name));
  return paths.filter(isAbandoned);
}

export function touch(path: string): void {
  const now = new Date();
  fs.utimes(path, now, now, () => {});
}
