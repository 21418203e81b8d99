import type { Views } from "../../../../guest/messages.ts";
import { type Limits, MB } from "../../../driver.ts";
import { HOST_GO, hasHostGo, NODE_INSIDE } from "../base/base-runtimes.ts";
import { VARIABLES_SCRIPT } from "../base/image-base.ts";
import { PARTS, type Part } from "../layer-folders.ts";
import type { Controller } from "../limits/cgroups.ts";
import { baseFolders, lowerFolders, overlayEntry, quote, resetWork, VIEW_FOLDERS } from "./outer-stage.ts";

export const DESCRIPTOR = { seccomp: 3, guestScript: 4, info: 5, firstView: 6 };
export const GUEST_SCRIPT = "/run/berth/guest.cjs";

/** Thread stacks count as data, and Node 24 does not start with much less. */
const MIN_DATA_MB = 768;

/** What Berth itself inherited without close-on-exec would otherwise reach the sandbox. */
const CLOSE_INHERITED = `for fd in /proc/self/fd/*; do fd=\${fd##*/}; ((fd < ${DESCRIPTOR.firstView})) || exec {fd}<&-; done`;

const VARIABLES = {
  PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
  HOME: "/root",
  USER: "root",
  LANG: "C.UTF-8",
  NPM_CONFIG_PREFIX: "/usr/local",
  // Or merely running Python would add caches to the download.
  PYTHONDONTWRITEBYTECODE: "1",
};

/** What is shown in /run/berth, and how Node is started from there. */
const HOST_NODE = {
  shown: {
    "bin/node": NODE_INSIDE.startsWith("/usr/local/") ? `/base${NODE_INSIDE}` : NODE_INSIDE,
    lib: "/base/usr/local/lib",
  },
  command: ["/run/berth/bin/node"],
};
const IMAGE_NODE = {
  shown: { bin: "/node/bin", lib: "/node/lib", [VARIABLES_SCRIPT]: `/base/${VARIABLES_SCRIPT}` },
  command: ["/bin/bash", "--norc", "-p", "/run/berth/bin/start", "--require", `/run/berth/${VARIABLES_SCRIPT}`],
};

/** What a sandbox sees. */
export interface Filesystem {
  /** Bottom first. */
  lower: string[];
  upper: string;
  /** The sandbox runs on the base and `upper` alone, and its views show this layer on top of `lower`. */
  inspected?: string;
}

/** The guest finds each view at a descriptor, in the order of `mountScript`. */
export function viewsOf({ inspected }: Filesystem): Views {
  const at = (index: number): string => `/proc/self/fd/${DESCRIPTOR.firstView + index}/.`;
  return {
    upper: { root: `${at(0)}/root`, usr: `${at(0)}/usr` },
    lower: { root: at(1), usr: at(2) },
    merged: inspected ? { root: at(3), usr: at(4) } : undefined,
  };
}

/** The outer stage's script: it mounts the layers, and runs Node in a second bubblewrap that has them as its root. */
export function sandboxScript(
  filesystem: Filesystem,
  node: { arguments: string[]; onImage: boolean },
  limits: Limits,
  byCgroup: Controller[],
): string {
  const lines = [CLOSE_INHERITED, resetWork(filesystem.upper), ...mountScript(filesystem)];
  lines.push("echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start", ...rlimits(limits, byCgroup));
  const { shown, command } = node.onImage ? IMAGE_NODE : HOST_NODE;
  const all = !node.onImage && hasHostGo() ? { ...shown, go: HOST_GO } : shown;
  lines.push(`/bwrap ${quote(...confinement(), ...mounts(limits, all), ...command, ...node.arguments)}`, "exit");
  return lines.join("\n");
}

/** The views are read-only, and are detached once they are open, so that `..` leads nowhere from them. */
function mountScript({ lower, upper, inspected }: Filesystem): string[] {
  const folders = (layers: string[], part: Part): string[] => [...lowerFolders(layers, part), ...baseFolders(part)];
  const own = PARTS.map((part) =>
    overlayEntry(part === "root" ? "/a" : "/a/usr", folders(inspected ? [] : lower, part), { layer: upper, part }),
  );
  const stacks = inspected ? [lower, [...lower, inspected]] : [lower];
  const views = stacks.flatMap((layers) => PARTS.map((part) => folders(layers, part)));
  const places = ["/upper", ...VIEW_FOLDERS.slice(0, views.length)];
  const entries = [...own, ...views.map((stack, index) => overlayEntry(VIEW_FOLDERS[index] ?? "", stack))];
  return [
    `printf '%s\\n' ${quote(...entries)} >/tmp/fstab; mount -n -a -T /tmp/fstab`,
    `exec ${places.map((place, index) => `${DESCRIPTOR.firstView + index}<${place}`).join(" ")}`,
    `umount -n -l ${places.join(" ")}`,
  ];
}

function rlimits(limits: Limits, byCgroup: Controller[]): string[] {
  const wanted = [
    ["-c", 0],
    ["-f", limits.diskMb * 1024],
  ];
  // Set inside a user namespace, this counts the sandbox's processes only.
  if (!byCgroup.includes("pids")) wanted.push(["-u", limits.processes]);
  if (!byCgroup.includes("memory")) wanted.push(["-d", Math.max(limits.memoryMb, MIN_DATA_MB) * 1024]);
  // It fails only where the host's own limit is lower.
  return wanted.map((limit) => `ulimit ${limit.join(" ")} 2>/dev/null || :`);
}

function confinement(): string[] {
  return [
    ...["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup", "--disable-userns"],
    // These two reach only the sandbox's own files. Programs expect root to get past file modes.
    ...["--uid", "0", "--gid", "0", "--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"],
    ...[
      "--seccomp",
      String(DESCRIPTOR.seccomp),
      "--new-session",
      "--hostname",
      "sandbox",
      "--chdir",
      "/",
      "--clearenv",
    ],
    ...Object.entries(VARIABLES).flatMap(([name, value]) => ["--setenv", name, value]),
  ];
}

function mounts(limits: Limits, shown: Record<string, string>): string[] {
  return [
    ...["--bind", "/a", "/", "--proc", "/proc", "--dev", "/dev"],
    ...["--size", String(Math.ceil((limits.memoryMb * MB) / 4)), "--tmpfs", "/dev/shm", "--remount-ro", "/dev"],
    ...["--size", String(16 * MB), "--tmpfs", "/run", "--dir", "/run/lock", "--tmpfs", "/run/berth"],
    ...Object.entries(shown).flatMap(([name, source]) => ["--ro-bind", source, `/run/berth/${name}`]),
    ...["--file", String(DESCRIPTOR.guestScript), GUEST_SCRIPT, "--remount-ro", "/run/berth"],
  ];
}
