import { messageOf } from "../../../protocol/errors.ts";
import type { Limits } from "../../driver.ts";
import { connect } from "../../pool-guest.ts";
import { type Controller, cgroupParents } from "./cgroups.ts";
import { IS_ROOT, SANDBOX_ID } from "./host.ts";
import type { Launcher, LocalOptions } from "./launcher.ts";
import { hostFacts } from "./requirements.ts";

export interface Diagnosis {
  name: string;
  status: "ok" | "warn" | "fail";
  detail: string;
  fix?: string;
}

const BASICS = {
  python: "python --version",
  pip: "pip --version",
  requests: "python -c 'import requests'",
  bs4: "python -c 'import bs4'",
  node: "node --version",
  npm: "npm --version",
  git: "git --version",
  curl: "curl --version",
};

const CGROUP_FIX = "Give Berth a cgroup of its own, as in `systemd-run --user --scope -p Delegate=yes berth serve`.";

export async function diagnose(launcher: Launcher, { limits, image }: LocalOptions): Promise<Diagnosis[]> {
  let missing: string[];
  try {
    missing = await missingBasics(launcher);
  } catch (error) {
    const [detail = "", ...fix] = messageOf(error).split("\n");
    return [{ name: "sandbox", status: "fail", detail, ...(fix.length > 0 && { fix: fix.join("\n") }) }];
  }
  const user = IS_ROOT ? `the unprivileged id ${SANDBOX_ID}` : "your own user";
  const detail = `started with bubblewrap ${hostFacts().bubblewrapVersion}, as ${user}${image ? `, on ${image}` : ""}`;
  return [{ name: "sandbox", status: "ok", detail }, ...describeLimits(limits), describeBasics(missing, image)];
}

async function missingBasics(launcher: Launcher): Promise<string[]> {
  const { guest, client } = await connect(await launcher.startThrowaway());
  try {
    const trials = Object.entries(BASICS).map(([name, trial]) => `${trial} >/dev/null 2>&1 || echo ${name}`);
    const argv = ["bash", "-c", trials.join("\n")];
    const { stdout, stderr, exitCode } = await client.exec({ argv, timeoutMs: 60_000, maxOutputBytes: 4096 });
    if (exitCode !== 0) throw new Error(`A command in the sandbox ended with status ${exitCode}. ${stderr}`);
    return stdout.match(/\S+/g) ?? [];
  } finally {
    await guest.stop();
  }
}

function describeBasics(missing: string[], image?: string): Diagnosis {
  if (missing.length === 0) return { name: "basics", status: "ok", detail: Object.keys(BASICS).join(", ") };
  const onHost = missing.every((name) => name === "npm") ? "Install npm beside Node." : "Run `berth setup`.";
  const fix = image ? "Add them to the image." : onHost;
  return { name: "basics", status: "warn", detail: `missing in the sandbox: ${missing.join(", ")}`, fix };
}

function describeLimits({ memoryMb, processes, cpus, diskMb }: Limits): Diagnosis[] {
  const describe = (
    name: string,
    controller: Controller,
    amount: string,
    otherwise: Omit<Diagnosis, "name">,
  ): Diagnosis => {
    const parent = cgroupParents().find(({ controllers }) => controllers.includes(controller));
    return parent ? { name, status: "ok", detail: `${amount}, by cgroup v${parent.version}` } : { name, ...otherwise };
  };
  return [
    describe("memory limit", "memory", `${memoryMb} MB`, {
      status: "warn",
      detail: `${memoryMb} MB, by rlimit for each process and by polling for the total`,
      fix: CGROUP_FIX,
    }),
    describe("process limit", "pids", `${processes}`, { status: "ok", detail: `${processes}, by rlimit` }),
    describe("CPU limit", "cpu", `${cpus} cores`, { status: "warn", detail: "not in force", fix: CGROUP_FIX }),
    {
      name: "disk limit",
      status: "ok",
      detail: `${diskMb} MB, by rlimit for each file and by polling for the total`,
    },
  ];
}
