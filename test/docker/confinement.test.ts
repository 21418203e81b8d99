import { expect, onTestFinished, test, vi } from "vitest";
import { docker, dockerDisks } from "../support/docker.ts";
import { bash, started } from "../support/sandbox.ts";

async function leased(options = {}) {
  const { disks, dispose } = await dockerDisks(options);
  onTestFinished(dispose);
  await disks.create("a");
  const { sandbox } = await started(disks, "a");
  return async (script: string) => (await bash(sandbox, script)).stdout.trim();
}

test("a container has loopback, seven capabilities, seccomp, and no variable of Berth's or the client's", async () => {
  vi.stubEnv("BERTH_TEST_TOKEN", "canary");
  onTestFinished(() => void vi.unstubAllEnvs());
  const sh = await leased();
  expect(await sh("ip -o link show up | cut -d: -f2; ip route")).toBe("lo");
  expect(await sh("grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status")).toBe(
    "CapBnd:\t00000000000000fb\nNoNewPrivs:\t1\nSeccomp:\t2",
  );
  const variables = await sh("env; cat /proc/1/environ");
  expect(variables).toContain("HOME=/root");
  expect(variables).not.toMatch(/canary|proxy-password|DOCKER_HOST/);
});

test("the daemon mounts nothing of the host's, logs nothing, and sets the limits", async () => {
  const sh = await leased({ limits: { memoryMb: 321, processes: 99, cpus: 0.5 } });
  await sh("true");
  const containers = await docker("ps", "--quiet");
  // Those of other tests may be gone by now.
  const inspected = await Promise.all(containers.split("\n").map((id) => docker("inspect", id).catch(() => "[]")));
  const own = inspected.flatMap((text) => JSON.parse(text)).find(({ HostConfig }) => HostConfig.PidsLimit === 99);
  expect(own).toMatchObject({
    Mounts: [],
    HostConfig: { Memory: 321 * 2 ** 20, MemorySwap: 321 * 2 ** 20, NanoCpus: 5e8, LogConfig: { Type: "none" } },
  });
  expect(JSON.stringify(own)).not.toContain("proxy-password");
});

test("orphans are reaped, and killing by name spares the first process", async () => {
  const sh = await leased();
  await sh("(sleep 0.1 &); pkill -9 -f 'no[d]e'");
  await expect.poll(() => sh("ps -eo comm=")).toBe("bash\nberth-guest\nps");
});
