import { constants, existsSync, lstatSync } from "node:fs";
import * as fs from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { run } from "../host/system.ts";

/** Whether a sandbox sees this host path as it is. */
function isShared(path: string): boolean {
  return /^\/(usr\/)?(bin|lib|lib64)\//.test(path);
}

/** Where a sandbox finds the Node that Berth runs on. */
export const NODE_INSIDE = isShared(process.execPath) ? process.execPath : "/usr/local/bin/node";

/** Go's own instructions put it here. It is too large to copy, so a sandbox is shown it in /run/berth. */
export const HOST_GO = "/usr/local/go";

export function hasHostGo(): boolean {
  return [dirname(HOST_GO), HOST_GO].every((path) => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats?.isDirectory() && stats.mode & constants.S_IXOTH;
  });
}

/** Fills the sandbox's /usr/local, so that `node`, `npm`, `python`, `pip` and `go` work under those names. */
export async function buildRuntimes(local: string): Promise<void> {
  for (const name of ["bin", "sbin", "lib", "include", "share"]) await fs.mkdir(join(local, name), { recursive: true });
  const link = (name: string, target: string): Promise<void> => fs.symlink(target, join(local, "bin", name));
  if (!isShared(process.execPath)) await copyNode(local);
  else if (NODE_INSIDE !== "/usr/bin/node") await link("node", NODE_INSIDE);
  if (existsSync("/usr/bin/python3") && !existsSync("/usr/bin/python")) await link("python", "/usr/bin/python3");
  if (existsSync("/usr/bin/pip3") && !existsSync("/usr/bin/pip")) await link("pip", "/usr/bin/pip3");
  if (!hasHostGo()) return;
  await fs.symlink("/run/berth/go", join(local, "go"));
  for (const name of ["go", "gofmt"]) await link(name, `../go/bin/${name}`);
}

/** A copy, because the original may be in a home that a sandbox must not see and its id cannot enter. */
async function copyNode(local: string): Promise<void> {
  await fs.copyFile(process.execPath, join(local, "bin/node"), constants.COPYFILE_FICLONE);
  // A static Node makes ldd fail.
  const libraries = (await run(["ldd", process.execPath]).catch(() => "")).match(/(?<==> )\/.*(?= \()/g) ?? [];
  for (const library of libraries.filter((path) => !isShared(resolve(path)))) {
    await fs.copyFile(library, join(local, "lib", basename(library)), constants.COPYFILE_FICLONE);
  }
  const npm = join(dirname(process.execPath), "../lib/node_modules/npm");
  if (!existsSync(npm)) return;
  const filter = (path: string): boolean => !/(npmrc|\.dpkg-(new|tmp))$/.test(path);
  await fs.cp(npm, join(local, "lib/node_modules/npm"), { recursive: true, dereference: true, filter });
  for (const name of ["npm", "npx"]) {
    await fs.symlink(`../lib/node_modules/npm/bin/${name}-cli.js`, join(local, "bin", name));
  }
}
