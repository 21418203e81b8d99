import * as fs from "node:fs";
import { dirname, join, relative } from "node:path";
import { readKernelFile } from "../../../../concurrency/processes.ts";
import type { Controller } from "./cgroups.ts";

const CONTROLLERS: Controller[] = ["memory", "pids", "cpu"];

/** A cgroup in which this process may make others. */
export interface CgroupParent {
  version: 1 | 2;
  folder: string;
  controllers: Controller[];
}

/** Takes the contents of /proc/self/cgroup and /proc/self/mountinfo. */
export function findCgroupParents(memberships: string, mountInfo: string): CgroupParent[] {
  const parents: CgroupParent[] = [];
  for (const [, names = "", path = ""] of memberships.matchAll(/^\d+:([^:]*):(.*)$/gm)) {
    const controllers = CONTROLLERS.filter((name) => names.split(",").includes(name));
    const [controller] = controllers;
    if (names && !controller) continue;
    const mount = findMount(mountInfo, path, controller);
    if (!mount) continue;
    const parent = controller ? { version: 1 as const, folder: mount.own, controllers } : unifiedParent(mount);
    if (parent.controllers.length > 0 && isWritable(parent.folder)) parents.push(parent);
  }
  return parents;
}

function findMount(mountInfo: string, path: string, controller?: Controller): { top: string; own: string } | undefined {
  const mounts = mountInfo.matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .*- (cgroup2?) \S+ (\S+)$/gm);
  for (const [, root = "", top = "", type, options = ""] of mounts) {
    const matches = controller ? options.split(",").includes(controller) : type === "cgroup2";
    const below = relative(root, path);
    if (matches && !below.startsWith("..")) return { top, own: join(top, below) };
  }
  return undefined;
}

/**
 * In v2, a cgroup with processes cannot limit children. Berth steps out of its own if it is alone there, or else uses
 * the one above.
 */
function unifiedParent({ top, own }: { top: string; own: string }): CgroupParent {
  const listed = (folder: string, file: string): Controller[] =>
    CONTROLLERS.filter((name) => readKernelFile(join(folder, file)).split(" ").includes(name));
  const offered = listed(own, "cgroup.controllers");
  if (offered.length > 0 && readKernelFile(join(own, "cgroup.procs")) === String(process.pid)) delegate(own, offered);
  const folder = own === top || listed(own, "cgroup.subtree_control").length > 0 ? own : dirname(own);
  const controllers = isWritable(join(folder, "cgroup.procs")) ? listed(folder, "cgroup.subtree_control") : [];
  return { version: 2, folder, controllers };
}

function delegate(own: string, controllers: Controller[]): void {
  try {
    fs.mkdirSync(join(own, "berth"), { recursive: true });
    fs.writeFileSync(join(own, "berth/cgroup.procs"), String(process.pid));
    fs.writeFileSync(join(own, "cgroup.subtree_control"), controllers.map((name) => `+${name}`).join(" "));
  } catch {
    // The cgroup was not handed to this user.
  }
}

function isWritable(path: string): boolean {
  try {
    fs.accessSync(path, fs.constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
