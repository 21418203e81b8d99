import { onTestFinished } from "vitest";
import type { NetworkRule } from "../../src/protocol/environment.ts";
import { bash, started, testDisks } from "./sandbox.ts";
import { connectToEgress } from "./sandbox-egress.ts";

/** A sandbox behind the real proxy, for one test. By default the proxy ends TLS for every host. Scripts must succeed. */
export async function devSandbox(hosts: string[] = [], rules?: NetworkRule[]) {
  const { disks, dispose } = await testDisks();
  onTestFinished(dispose);
  await disks.create("a");
  const lease = await started(disks, "a");
  const allowlist = rules ?? hosts.map((host) => ({ domain: host.split("=")[0], transform: { "x-key": "proxy-key" } }));
  const decisions = [];
  onTestFinished(await connectToEgress(lease, hosts, { allowlist }, (decision) => decisions.push(decision)));
  const run = async (script: string) => {
    const { exitCode, stdout, stderr } = await bash(lease.sandbox, `set -e; cd /workspace\n${script}`, 110_000);
    if (exitCode !== 0) throw new Error(`The script ended with status ${exitCode}: ${stdout}${stderr}`);
    return stdout.trim();
  };
  return { run, decisions, sandbox: lease.sandbox };
}
