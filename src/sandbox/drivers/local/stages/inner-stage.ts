import type { Limits } from "../../../driver.ts";
import { NODE_INSIDE } from "../base/base-runtimes.ts";
import type { Controller } from "../limits/cgroups.ts";
import { VARIABLES_SCRIPT } from "../base/image-base.ts";
import { PARTS, type Part } from "./layer-store.ts";
import { baseFolders, lowerFolders, mountOverlay, quote, resetWork } from "./outer-stage.ts";

export const DESCRIPTOR = { seccomp: 3, guestScript: 4, info: 5, lock: 6 };
export const GUEST_SCRIPT = "/run/berth/guest.cjs";

const MB = 1024 * 1024;
/** Thread stacks count as data, and Node 24 does not start with much less. */
const MIN_DATA_MB = 768;

/** What Berth itself inherited without close-on-exec would otherwise reach the sandbox. */
const CLOSE_INHERITED = `for fd in /proc/self/fd/*; do fd=\${fd##*/}; ((fd <= ${DESCRIPTOR.lock})) || exec {fd}<&-; done`;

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
  frozen: string[];
  writable: string;
  /** Its writes are thrown away when it stops. */
  isVolatile?: boolean;
  /** Layers that it sees without the base, as a read-only folder under /run. */
  view?: { folder: string; layers: string[]; parts: readonly Part[] };
}

/** The outer stage's script: it mounts the layers, and runs Node in a second bubblewrap that has them as its root. */
export function sandboxScript(
  filesystem: Filesystem,
  node: { arguments: string[]; onImage: boolean },
  limits: Limits,
  byCgroup: Controller[],
): string {
  const { frozen, writable, isVolatile, view } = filesystem;
  const place = (top: string, part: Part): string => (part === "root" ? top : `${top}/usr`);
  const lines = [CLOSE_INHERITED, resetWork(writable)];
  for (const part of PARTS) {
    const lower = [...lowerFolders(frozen, part), ...baseFolders(part)];
    lines.push(mountOverlay(place("/a", part), lower, { layer: writable, part, isVolatile }));
  }
  if (view) {
    // Layers have no `usr` folder of their own to mount on.
    const mountPoint = view.parts.includes("usr") ? ["/c"] : [];
    lines.push("mkdir /c/usr");
    for (const part of view.parts) {
      const lower = [...lowerFolders(view.layers, part), ...(part === "root" ? mountPoint : [])];
      lines.push(mountOverlay(place("/b", part), lower));
    }
  }
  lines.push("echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start", ...rlimits(limits, byCgroup));
  const { shown, command } = node.onImage ? IMAGE_NODE : HOST_NODE;
  const options = [...confinement(), ...mounts(limits, shown), ...(view ? ["--ro-bind", "/b", view.folder] : [])];
  // No `exec`: this shell keeps the disk's lock for as long as the sandbox lives, out of the sandbox's reach.
  lines.push(`/bwrap ${quote(...options, ...command, ...node.arguments)} ${DESCRIPTOR.lock}<&-`, "exit");
  return lines.join("\n");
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
