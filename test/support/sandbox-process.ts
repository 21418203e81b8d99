// A program with disks of its own, for tests that need a second process or another user. It takes calls over IPC.
import { createServer } from "node:http";
import { dirname } from "node:path";
import { buffer } from "node:stream/consumers";
import { LocalDriver } from "../../src/sandbox/drivers/local/local-driver.ts";
import { download, openDisks } from "./open-disks.ts";

const options = JSON.parse(process.argv[2] ?? "");
const driver = new LocalDriver(options);
const { disks } = await openDisks(dirname(options.folder), { driver, limits: options.limits, idleMs: 600_000 });

const calls = {
  check: () => disks.check(),
  diagnose: () => driver.diagnose(),
  create: (disk: string, from?: string[]) => disks.create(disk, from),
  remove: (disk: string) => disks.remove(disk),
  download: async (disk: string) => (await buffer(await download(disks, disk))).toString("latin1"),
  async run(disk: string, script: string) {
    const lease = await disks.lease(disk);
    await lease.start();
    lease.connect({
      variables: {},
      certificates: async () => "",
      accept: (connection, listener) =>
        createServer((_, response) => response.end(listener)).emit("connection", connection),
    });
    try {
      return await lease.sandbox.exec({ argv: ["bash", "-c", script], timeoutMs: 60_000, maxOutputBytes: 100_000 });
    } finally {
      await lease.checkpoint({ endsTurn: true }).finally(() => lease.release());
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
