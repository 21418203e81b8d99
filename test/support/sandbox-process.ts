// A program with a pool of its own, for tests that need a second process or another user. It takes calls over IPC.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { SandboxPool } from "../../src/disks/disks.ts";
import { LocalDriver } from "../../src/sandbox/drivers/local/local-driver.ts";

const driver = new LocalDriver(JSON.parse(process.argv[2] ?? ""));
const pool = new SandboxPool(driver, { idleMs: 600_000, maxAlive: 8 });

const calls = {
  check: () => pool.check(),
  diagnose: () => driver.diagnose(),
  create: (disk: string, from?: string[]) => pool.create(disk, from),
  remove: (disk: string) => pool.remove(disk),
  download: async (disk: string) => (await buffer(await pool.snapshot(disk))).toString("latin1"),
  async run(disk: string, script: string) {
    const lease = await pool.lease(disk);
    lease.connect({
      variables: {},
      certificates: async () => "",
      accept: (connection, listener) =>
        createServer((_, response) => response.end(listener)).emit("connection", connection),
    });
    try {
      return await lease.sandbox.exec({ argv: ["bash", "-c", script], timeoutMs: 60_000, maxOutputBytes: 100_000 });
    } finally {
      lease.release();
    }
  },
};

export type Calls = typeof calls;

process.on("message", async ({ name, args }: { name: keyof Calls; args: [string, never] }) => {
  try {
    process.send?.({ result: await calls[name](...args) });
  } catch (error) {
    process.send?.({ error: String(error) });
  }
});
