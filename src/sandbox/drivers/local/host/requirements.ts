import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { release } from "node:os";
import { readKernelFile } from "../../../../concurrency/processes.ts";
import { BerthError } from "../../../../protocol/errors.ts";
import type { Architecture } from "../stages/seccomp.ts";
import { findProgram, HELPER_ENV, IS_ROOT, SANDBOX_ID, SYSTEM_PATH } from "./system.ts";

const HELPERS = ["bash", "mount", "umount", "find", "xargs", "du", ...(IS_ROOT ? ["setpriv", "unshare"] : [])];

/** What the host says about itself, to tell why a sandbox did not start. */
export interface HostFacts {
  bubblewrap: string;
  bubblewrapVersion: string;
  kernel: string;
  isRoot: boolean;
  mountsBelowUsr: string[];
  sysctl(name: string): string;
}

function cannotStart(cause: string, fix: string): BerthError {
  return new BerthError("failed_precondition", `No sandbox can start: ${cause}\n${fix}`);
}

export function architecture(): Architecture {
  if (process.platform === "linux" && (process.arch === "x64" || process.arch === "arm64")) return process.arch;
  const cause = `Berth needs Linux on x64 or arm64, and this is ${process.platform} on ${process.arch}.`;
  throw cannotStart(cause, "Run Berth in a Linux virtual machine.");
}

export function locateBubblewrap(): string | undefined {
  return findProgram("bwrap", `${process.env.PATH}:${SYSTEM_PATH}`);
}

export function findBubblewrap(): string {
  const path = locateBubblewrap();
  if (path) return realpathSync(path);
  throw cannotStart("bubblewrap is not installed.", "Run `berth setup`, or install the bubblewrap package.");
}

export function requirePrograms(): void {
  architecture();
  findBubblewrap();
  const missing = HELPERS.filter((name) => !findProgram(name));
  if (missing.length > 0) throw cannotStart(`the host lacks ${missing.join(", ")}.`, "Run `berth setup`.");
}

export function mountsBelowUsr(): string[] {
  return readKernelFile("/proc/self/mounts").match(/(?<=^\S+ )\/usr\/\S+/gm) ?? [];
}

export function hostFacts(): HostFacts {
  const bubblewrap = findBubblewrap();
  const { stdout } = spawnSync(bubblewrap, ["--version"], { env: HELPER_ENV, encoding: "utf8" });
  return {
    bubblewrap,
    bubblewrapVersion: /[\d.]+/.exec(stdout ?? "")?.[0] ?? "",
    kernel: release(),
    isRoot: IS_ROOT,
    mountsBelowUsr: mountsBelowUsr(),
    sysctl: (name) => readKernelFile(`/proc/sys/${name.replaceAll(".", "/")}`),
  };
}

/** Turns what a failed start printed into its cause and, on the following lines, the fix. */
export function explainFailure(printed: string, host: HostFacts): BerthError {
  const said = printed.trim().split("\n")[0] || "it printed nothing";
  if (isOlder(host.bubblewrapVersion, "0.8")) {
    const cause = `${host.bubblewrap} is version ${host.bubblewrapVersion}, and Berth needs 0.8 or newer.`;
    return cannotStart(cause, "Upgrade bubblewrap, or put a newer bwrap first on PATH.");
  }
  if (isOlder(host.kernel, "5.11")) {
    return cannotStart(`Linux ${host.kernel} has no overlayfs for ordinary users.`, "Upgrade to Linux 5.11 or newer.");
  }
  for (const [name, value] of Object.entries({
    "user.max_user_namespaces": 15000,
    "kernel.unprivileged_userns_clone": 1,
  })) {
    if (host.sysctl(name) !== "0") continue;
    const fix = `Run \`sudo sysctl -w ${name}=${value}\`, and keep that setting in /etc/sysctl.d.`;
    return cannotStart("user namespaces are turned off.", fix);
  }
  if (/^unshare:/.test(said)) {
    const cause = `root may not mount here, which it needs to lead id ${SANDBOX_ID} to the data folder or past mounts below /usr (${said}).`;
    return cannotStart(
      cause,
      "Set BERTH_DATA_DIR to a folder whose parents anybody may enter, such as /var/lib/berth.",
    );
  }
  const refused = /not permitted|permission|must be superuser/i.test(printed);
  if (refused && host.sysctl("kernel.apparmor_restrict_unprivileged_userns") === "1") {
    return cannotStart(
      `AppArmor restricts user namespaces, as it does on Ubuntu (${said}).`,
      appArmorFix(host.bubblewrap),
    );
  }
  if (/^mount:/.test(said)) {
    const [below] = host.isRoot ? [] : host.mountsBelowUsr;
    if (below)
      return cannotStart(`overlayfs refuses /usr while ${below} is mounted.`, "Unmount it, or run Berth as root.");
    const fix = "Set BERTH_DATA_DIR to a folder on ext4, XFS or Btrfs. In a container, that means a volume.";
    return cannotStart(`overlayfs refused the layers (${said}).`, fix);
  }
  if (refused) {
    const fix =
      "In a container, allow user namespaces and mounts: with Docker, pass `--security-opt` with each of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined.";
    return cannotStart(`the host refused a step (${said}).`, fix);
  }
  const fix =
    "Run `berth doctor`. If that passes, this environment's system files or limits are the cause: download its files and start a new one.";
  return cannotStart(`it exited at once (${said}).`, fix);
}

function appArmorFix(bubblewrap: string): string {
  const profile = `abi <abi/4.0>, profile berth-bwrap ${bubblewrap} flags=(unconfined) { userns, }`;
  return [
    "Allow them for bubblewrap alone:",
    `  echo '${profile}' | sudo tee /etc/apparmor.d/berth-bwrap`,
    "  sudo apparmor_parser -r /etc/apparmor.d/berth-bwrap",
    "If /etc/apparmor.d has bwrap-userns-restrict, disable that profile first with `sudo aa-disable`.",
  ].join("\n");
}

function isOlder(version: string, needed: string): boolean {
  return version !== "" && version.localeCompare(needed, "en", { numeric: true }) < 0;
}
