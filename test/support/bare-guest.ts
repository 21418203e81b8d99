import { spawn } from "node:child_process";
import { once } from "node:events";
import { GuestClient } from "../../src/sandbox/guest-client.ts";
import { packagePath } from "../../src/settings/package-path.ts";

/** The real guest in a sandbox that lives in memory, with no pool to restart it or to hide its client. */
export async function bareGuest(stallMs?: number) {
  const system = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"].flatMap((path) => [
    "--ro-bind-try",
    path,
    path,
  ]);
  const child = spawn(
    "bwrap",
    [
      ...["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", ...system],
      ...["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
      ...["--ro-bind", process.execPath, "/node", "--ro-bind", packagePath("dist/guest.cjs"), "/guest.cjs"],
      ...["/node", "/guest.cjs"],
    ],
    { env: { PATH: "/usr/bin:/bin" }, stdio: ["pipe", "pipe", "inherit"] },
  );
  const exited = once(child, "exit");
  const client = new GuestClient(child, stallMs);
  await client.ready();
  return {
    client,
    exited,
    bash: (code: string) => client.exec({ argv: ["bash", "-ec", code], timeoutMs: 60_000, maxOutputBytes: 100_000 }),
    async stop() {
      client.close();
      child.kill("SIGKILL");
      await exited;
    },
  };
}
