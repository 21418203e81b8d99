import { spawn } from "node:child_process";
import { once } from "node:events";
import { basename } from "node:path";
import { greet } from "../../src/sandbox/client/connect.ts";
import { GuestClient } from "../../src/sandbox/client/guest-client.ts";
import { GuestConnection } from "../../src/sandbox/client/guest-connection.ts";
import { nodeLibraries } from "./node-libraries.ts";
import { GUEST_PATH } from "./sandbox.ts";

/** The real guest in a sandbox that lives in memory, with nothing to restart it. */
export async function bareGuest(options: { stallMs?: number; leakedDescriptor?: number } = {}) {
  const system = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"].flatMap((path) => [
    "--ro-bind-try",
    path,
    path,
  ]);
  // Node itself keeps the first few descriptors from its children, so the leaked one gets a high number.
  const child = spawn(
    "bwrap",
    [
      ...["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", ...system],
      ...["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
      ...["--ro-bind", process.execPath, "/node/bin/node", "--ro-bind", GUEST_PATH, "/guest.cjs"],
      ...nodeLibraries().flatMap((path) => ["--ro-bind", path, `/node/lib/${basename(path)}`]),
      ...["/node/bin/node", "/guest.cjs"],
    ],
    {
      env: { PATH: "/usr/bin:/bin" },
      stdio: ["pipe", "pipe", "inherit", ...Array(60).fill("ignore"), options.leakedDescriptor ?? "ignore"],
    },
  );
  const exited = once(child, "exit");
  const connection = new GuestConnection(child, options.stallMs);
  await greet(connection);
  const client = GuestClient.of(connection);
  return {
    client,
    connection,
    exited,
    bash: (code: string) => client.exec({ argv: ["bash", "-ec", code], timeoutMs: 60_000, maxOutputBytes: 100_000 }),
    async stop() {
      connection.lose("The test is over.");
      child.kill("SIGKILL");
      await exited;
    },
  };
}
