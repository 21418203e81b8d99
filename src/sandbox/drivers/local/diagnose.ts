import { type Diagnosis, describeBasics, failedStart, missingBasics } from "../../diagnosis.ts";
import type { Driver, Limits } from "../../driver.ts";
import { hostFacts } from "./host/requirements.ts";
import { IS_ROOT, SANDBOX_ID } from "./host/system.ts";
import { type Controller, cgroupParents } from "./limits/cgroups.ts";
import type { LocalOptions } from "./local-driver.ts";

const CGROUP_FIX = "Give Berth a cgroup of its own, as in `systemd-run --user --scope -p Delegate=yes berth serve`.";

export async function diagnose(driver: Driver, { limits, image }: LocalOptions): Promise<Diagnosis[]> {
  let missing: string[];
  try {
    missing = await missingBasics(await driver.start());
  } catch (error) {
    return [failedStart(error)];
  }
  const user = IS_ROOT ? `the unprivileged id ${SANDBOX_ID}` : "your own user";
  const detail = `started with bubblewrap ${hostFacts().bubblewrapVersion}, as ${user}${image ? `, on ${image}` : ""}`;
  const onHost = missing.every((name) => name === "npm") ? "Install npm beside Node." : "Run `berth setup`.";
  return [
    { name: "sandbox", status: "ok", detail },
    ...describeLimits(limits),
    describeBasics(missing, image ? "Add them to the image." : onHost),
  ];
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
