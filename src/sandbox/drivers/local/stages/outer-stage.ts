import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { SYSTEM_FOLDERS } from "../base/host-base.ts";
import { findBubblewrap, mountsBelowUsr } from "../host/requirements.ts";
import { HELPER_ENV, IS_ROOT, SANDBOX_ID } from "../host/system.ts";
import { PARTS, type Part } from "../layer-folders.ts";

/*
 * The outer stage runs a script of ours as root of new user, mount, network and process namespaces. It sees the host's
 * programs, the layers in its working folder, the base image at /base and bubblewrap at /bwrap. The script is process
 * 1, so the stage exits only after everything in it is gone and unmounted.
 */

export const VIEW_FOLDERS = ["/lower-root", "/lower-usr", "/merged-root", "/merged-usr"] as const;

export interface Stage {
  /** The driver's folder. */
  folder: string;
  base: string;
  /** A folder to show at /node. */
  guestNode?: string;
  script: string;
  /** A layer to show, read-only, at /upper. */
  shownLayer?: string;
}

export function quote(...words: (string | number)[]): string {
  return words.map((word) => `'${String(word).replaceAll("'", "'\\''")}'`).join(" ");
}

/** Top first, as overlayfs wants them. */
export function lowerFolders(layers: string[], part: Part): string[] {
  return layers.map((layer) => `${layer}/${part}`).reverse();
}

export function baseFolders(part: Part): string[] {
  return part === "root" ? ["/base/root"] : ["/base/usr", "/base/mask", "/base/below"];
}

/** A line of an fstab that mounts an overlay: read-only, or with one part of a layer on top to write to. */
export function overlayEntry(target: string, lower: string[], upper?: { layer: string; part: Part }): string {
  // Without an upper folder, overlayfs needs two lower ones.
  const options = [
    "userxattr",
    "index=off",
    "xino=off",
    `lowerdir=${[...lower, ...(upper ? [] : ["/empty"])].join(":")}`,
  ];
  // Snapshots are what lasts, so a volatile overlay loses nothing by ignoring flushes.
  if (upper)
    options.push(`upperdir=${upper.layer}/${upper.part}`, `workdir=${upper.layer}/${upper.part}-work`, "volatile");
  return `overlay ${target} overlay ${options.join(",")}`;
}

/** Must come before a layer is mounted for writing: a volatile mount leaves a mark that stops the next one. */
export function resetWork(layer: string): string {
  const [root, usr] = PARTS.map((part) => `${layer}/${part}-work/work`);
  return `if [[ -e ${root} || -e ${usr} ]]; then rm -rf ${root} ${usr}; fi`;
}

/** With `infoDescriptor`, bubblewrap writes the script's process id there. */
export function spawnStage(
  stage: Stage,
  stdio: StdioOptions,
  options: { cgroupFiles?: string[]; infoDescriptor?: number } = {},
): ChildProcess {
  const bubblewrap = findBubblewrap();
  const { prefix, reach } = dropRoot(realpathSync(stage.folder));
  const layers = reach(realpathSync(`${stage.folder}/layers`));
  const argv = [
    ...prefix,
    bubblewrap,
    ...["--unshare-user", "--unshare-net", "--unshare-pid", "--as-pid-1", "--die-with-parent"],
    ...["--uid", "0", "--gid", "0", "--cap-add", "ALL"],
    ...(options.infoDescriptor ? ["--info-fd", String(options.infoDescriptor)] : []),
    ...["--ro-bind", "/usr", "/usr", ...SYSTEM_FOLDERS.flatMap(systemFolder), "--proc", "/proc", "--dev", "/dev"],
    ...["/tmp", "/empty", "/a/usr", ...VIEW_FOLDERS].flatMap((folder) => ["--dir", folder]),
    ...["--ro-bind", bubblewrap, "/bwrap", "--ro-bind", reach(stage.base), "/base"],
    ...(stage.guestNode ? ["--ro-bind", reach(stage.guestNode), "/node"] : []),
    ...["--bind", layers, "/layers", "--chdir", "/layers"],
    ...(stage.shownLayer ? ["--ro-bind", `${layers}/${stage.shownLayer}`, "/upper"] : []),
    ...["bash", "--norc", "-euc", stage.script],
  ];
  const joins = (options.cgroupFiles ?? []).map((file) => `echo 0 >${quote(file)}; `).join("");
  return spawn("/bin/sh", ["-ec", `umask 022; ${joins}exec "$@"`, "sh", ...argv], {
    // The newer mount API takes only 256 bytes for all the lower folders.
    env: { ...HELPER_ENV, LIBMOUNT_FORCE_MOUNT2: "always" },
    cwd: "/",
    stdio,
    // Ctrl-C is for Berth, which then stops its sandboxes in order.
    detached: true,
  });
}

/** Runs a stage to its end and returns what it printed. */
export async function runStage(stage: Stage): Promise<string> {
  const child = spawnStage(stage, ["ignore", "pipe", "pipe"]);
  const printed = [child.stdout, child.stderr].map((stream) => (stream ? text(stream) : ""));
  const [[status], stdout = "", stderr] = await Promise.all([once(child, "close"), ...printed]);
  if (status !== 0) throw new Error(stderr?.trim().slice(0, 1000) || `The helper failed with status ${status}.`);
  return stdout;
}

function systemFolder(name: string): string[] {
  const path = `/${name}`;
  return lstatSync(path).isSymbolicLink() ? ["--symlink", readlinkSync(path), path] : ["--ro-bind", path, path];
}

/**
 * The commands that take root down to the sandbox's id, and where that id then finds a path. If a folder above the
 * driver's is closed to it, the driver's folder is mounted over that one, in a mount namespace that only this stage has.
 */
function dropRoot(folder: string): { prefix: string[]; reach: (path: string) => string } {
  if (!IS_ROOT) return { prefix: [], reach: (path) => path };
  const closed = highestClosedFolder(folder);
  const mounts = closed ? [`mount -n --bind ${quote(folder, closed)}`] : [];
  // In a user namespace, overlayfs refuses a lower folder with mounts below it. A plain bind mount leaves them out.
  if (mountsBelowUsr().length > 0) mounts.push("mount -n --bind /usr /usr");
  const unshare = mounts.length > 0 ? ["unshare", "--mount", "sh", "-ec", `${mounts.join("; ")}; exec "$@"`, "sh"] : [];
  return {
    prefix: [...unshare, "setpriv", `--reuid=${SANDBOX_ID}`, `--regid=${SANDBOX_ID}`, "--clear-groups"],
    reach: (path) => (closed && path.startsWith(`${folder}/`) ? closed + path.slice(folder.length) : path),
  };
}

function highestClosedFolder(folder: string): string | undefined {
  let closed: string | undefined;
  for (let above = dirname(folder); above !== "/"; above = dirname(above)) {
    if (!(statSync(above).mode & 0o001)) closed = above;
  }
  return closed;
}
