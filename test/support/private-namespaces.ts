import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

const NAMESPACES = [
  "--cgroup",
  "--mount",
  "--net",
  "--uts",
  "--ipc",
  "--pid",
  "--fork",
  "--kill-child",
  "--mount-proc",
];
const JOIN = `set -e; while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"`;

/** Process 1. Its exit ends everything, and it exits when the test process closes its input or dies. */
const INIT = `set -e
folder=$1 script=$2
mounts=$(awk '$3 ~ /^cgroup2?$/ {print $2, $3, $4}' /proc/mounts)
umount -R /sys/fs/cgroup
mount -t tmpfs tmpfs /sys/fs/cgroup
while read -r place type options; do mkdir -p "$place"; mount -t "$type" -o "$options" cgroup "$place"; done <<<"$mounts"
mount -t tmpfs -o mode=755 tmpfs /run
for place in /etc /opt /var/lib /var/log; do
  mkdir -p "$folder/overlays$place"/{upper,work}
  mount -t overlay overlay -o "lowerdir=$place,upperdir=$folder/overlays$place/upper,workdir=$folder/overlays$place/work" $place
done
mount --make-rshared /
ip link set lo up
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  mkdir /sys/fs/cgroup/init; echo $$ >/sys/fs/cgroup/init/cgroup.procs
fi
{ bash -ec "$script" </dev/null || :; echo "The script ended."; } &
cat >/dev/null`;

/**
 * Runs a bash script as root in new cgroup, mount, network, UTS, IPC and process namespaces, so that daemons change
 * nothing on the machine. It has loopback, an empty /run, and throwaway overlays on /etc, /opt, /var/lib and /var/log.
 * The overlays and its output go in `folder`, where a Unix socket is the way in.
 */
export function startInPrivateNamespaces(script: string, folder: string, env: NodeJS.ProcessEnv = {}) {
  if (process.getuid?.() !== 0) throw new Error("These tests make namespaces and cgroups, so run them as root.");
  const cgroups = makeCgroups();
  const logPath = join(folder, "namespaces.log");
  const output = fs.openSync(logPath, "a");
  const command = ["unshare", ...NAMESPACES, "bash", "-c", INIT, "init", folder, script];
  const child = spawn("sh", ["-c", JOIN, "sh", ...cgroups, "--", ...command], {
    env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, ...env },
    stdio: ["pipe", output, output],
    detached: true,
  });
  fs.closeSync(output);
  const exited = once(child, "exit");
  const log = () => fs.readFileSync(logPath, "utf8");
  return {
    /** Shares all the namespaces but that of processes, for `nsenter --target`. */
    pid: child.pid,
    log,
    /** Tries until it works. If the script ends first, the error has its output. */
    async until<T>(attempt: () => Promise<T>): Promise<T> {
      for (const deadline = Date.now() + 120_000; ; await pause(100)) {
        try {
          return await attempt();
        } catch (error) {
          const isOver = child.exitCode !== null || log().includes("The script ended.") || Date.now() > deadline;
          if (isOver) throw new Error(`${error}\n${log().slice(-4000)}`);
        }
      }
    },
    async stop() {
      child.stdin?.destroy();
      await exited;
      for (const cgroup of cgroups) await removeCgroup(cgroup);
    },
  };
}

/** One below this process's own in every hierarchy, so that its limits go on applying. */
function makeCgroups() {
  const name = `berth-namespaces-${randomBytes(6).toString("hex")}`;
  const mounts = fs
    .readFileSync("/proc/mounts", "utf8")
    .split("\n")
    .map((line) => line.split(" "));
  return fs
    .readFileSync("/proc/self/cgroup", "utf8")
    .trim()
    .split("\n")
    .flatMap((line) => {
      const [, controllers, path] = line.split(":");
      const [, place] =
        mounts.find(([, , type, options]) =>
          controllers ? type === "cgroup" && `,${options},`.includes(`,${controllers},`) : type === "cgroup2",
        ) ?? [];
      if (!place) return [];
      const cgroup = join(place, path, name);
      fs.mkdirSync(cgroup);
      // Under v1, a new cpuset takes no process until it has these.
      for (const file of controllers.includes("cpuset") ? ["cpuset.cpus", "cpuset.mems"] : []) {
        fs.writeFileSync(join(cgroup, file), fs.readFileSync(join(cgroup, "..", file)));
      }
      return [cgroup];
    });
}

async function removeCgroup(cgroup: string) {
  for (const entry of fs.readdirSync(cgroup, { withFileTypes: true })) {
    if (entry.isDirectory()) await removeCgroup(join(cgroup, entry.name));
  }
  await fs.promises.rmdir(cgroup, { maxRetries: 10 });
}
