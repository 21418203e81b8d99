import { randomBytes } from "node:crypto";
import { statfsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { fillUp, memoryDisk, processesOf } from "../support/host.ts";
import { loopDisk } from "../support/loop-disk.ts";
import { startOrigin } from "../support/origin.ts";
import { stateOf } from "../support/stored.ts";
import { userServer } from "../support/user-server.ts";
import { USERS } from "../support/users.ts";

const MB = 2 ** 20;
const SIZE_MB = 160;
const INODES = 6000;
const DISKS = {
  tmpfs: () => memoryDisk(SIZE_MB, INODES),
  ext4: () => loopDisk(SIZE_MB, "-b", "4096", "-N", `${INODES}`),
};
const FULL = "The disk that holds Berth's data folder is full";

/** Each would go on for good. An environment may have 10 GB, so its own limit stops none of them. */
const WRITERS = {
  "random bytes": "cat /dev/urandom >/fill; sleep 600",
  "zeros, which a snapshot stores only once": "for i in {1..999}; do head -c 4M /dev/zero >>/fill; sleep 0.01; done",
  "many empty files": "mkdir /fill; cd /fill; seq 999999 | xargs touch 2>/dev/null; sleep 600",
  "a deleted file that is held open": "exec 3>/fill; rm /fill; cat /dev/zero >&3; sleep 600",
  "room that is only reserved": "for i in {1..99}; do fallocate -n -l 8M $(mktemp); done; sleep 600",
};

describe.each(USERS.flatMap((user) => Object.keys(DISKS).map((kind) => [user, kind])))("as %s on %s", (user, kind) => {
  let [disk, server, origin, other] = [];
  /** The responses to sandboxes that wait for the test, by name. */
  const gates = new Map();
  const wait = (name) => `curl -s http://gate.test/${name}`;
  async function reached(name) {
    await expect.poll(() => gates.has(name)).toBe(true);
    const response = gates.get(name);
    gates.delete(name);
    return () => response.end();
  }
  const readiness = async () => (await fetch(`${server.url}/readyz`)).status;
  const freeMb = () => (({ bavail, bsize }) => (bavail * bsize) / MB)(statfsSync(disk.path));

  beforeAll(async () => {
    disk = DISKS[kind]();
    origin = await startOrigin(["gate.test"], ({ url }, response) => gates.set(url.slice(1), response), { tls: false });
    const env = { BERTH_EGRESS_HOSTS: origin.hosts.join(), BERTH_DRAIN_SECONDS: "0" };
    server = await userServer(user, { dataDir: join(disk.path, "data"), env });
    other = await server.addProject("other");
  });
  afterAll(async () => {
    await Promise.all([server?.close(), origin.close()]);
    await vi.waitFor(disk.remove, { timeout: 30_000 });
  });

  /** Another project's run has changes that are not saved yet for as long as `disturb` takes, and loses none. */
  async function besideAnotherRun(disturb) {
    const task = `$ head -c 2M /dev/urandom >/mine; ${wait("other")}; stat -c %s /mine`;
    const running = other().run(task);
    const goOn = await reached("other");
    await disturb();
    await expect.poll(readiness).toBe(200);
    goOn();
    const { status, answer, environment_id } = await running;
    expect({ status, answer }).toEqual({ status: "completed", answer: `${2 * MB}` });
    await other().call(`/environments/${environment_id}`, { method: "DELETE" });
  }

  async function expectOnlyEarlierFiles(environment) {
    expect((await server.run("$ cat /earlier; ls -d /fill 2>/dev/null; true", { environment })).answer).toBe("kept");
    expect(await server.delete(environment)).toEqual({ http: 200 });
  }

  test.each(Object.entries(WRITERS))(
    "a run that fills the disk with %s fails alone",
    (_, writer) =>
      besideAnotherRun(async () => {
        const { status, errors, environment_id } = await server.run(`$ echo kept >/earlier\n$ ${writer}`);
        expect({ status, errors }).toMatchObject({
          status: "failed",
          errors: [{ message: expect.stringContaining(FULL) }],
        });
        await expectOnlyEarlierFiles(environment_id);
      }),
    20000,
  );

  test("a run whose files fit in its sandbox, but not also in their snapshot, fails alone", () =>
    besideAnotherRun(async () => {
      const run = await server.run(
        `$ echo kept >/earlier\n$ head -c ${Math.floor(freeMb() * 0.6)}M /dev/urandom >/fill`,
      );
      expect(JSON.stringify(run.errors)).toContain(FULL);
      await expectOnlyEarlierFiles(run.environment_id);
    }));

  test("a background process that fills the disk after its run is ended, and the next run is told", () =>
    besideAnotherRun(async () => {
      const writer = "(sleep 4243; cat /dev/urandom >/fill; sleep 600) >/dev/null 2>&1 &";
      const { status, environment_id } = await server.run(`$ echo kept >/earlier; ${writer}`);
      expect(status).toBe("completed");
      process.kill(processesOf(server.dataDir).find(({ command }) => command === "sleep\u00004243\0").pid);
      await expect.poll(() => JSON.stringify(stateOf(server.dataDir, environment_id).notices)).toContain(FULL);
      await expectOnlyEarlierFiles(environment_id);
      expect(server.lastPrompt()).toContain(FULL);
    }));

  test("an upload that does not fit is refused, whether or not its snapshot would", () =>
    besideAnotherRun(async () => {
      const { environment_id } = await server.run("$ echo kept >/earlier");
      for (const body of [
        randomBytes(SIZE_MB * MB),
        randomBytes(Math.floor(freeMb() * 0.6) * MB),
        Buffer.alloc(SIZE_MB * MB),
      ]) {
        expect(await server.upload(environment_id, "fill", body)).toMatchObject({
          http: 400,
          error: { message: expect.stringContaining(FULL) },
        });
      }
      await expectOnlyEarlierFiles(environment_id);
    }));

  test("when another program fills the disk, Berth says so, reads and deletes, and stops when asked", async () => {
    const { environment_id: large } = await server.run("$ head -c 20M /dev/urandom >/large");
    const { environment_id: small } = await server.run("$ echo kept >/earlier");
    const { id: unstarted } = await server.call("/environments", { body: {} });
    await server.stop();
    await server.start();
    await server.run("$ true", { environment: small });
    let free = fillUp(disk.path);
    onTestFinished(() => free());

    expect(await readiness()).toBe(503);
    expect((await fetch(`${server.url}/healthz`)).status).toBe(200);
    expect(await (await server.send(`/environments/${small}/files/earlier?alt=media`)).text()).toBe("kept\n");
    expect((await (await server.download(large)).arrayBuffer()).byteLength).toBeGreaterThan(20 * MB);
    for (const environment of [unstarted, "remote"]) {
      // On tmpfs a sandbox starts without taking any room.
      const said = JSON.stringify(await server.run("$ echo lost >/file", { environment }));
      expect(said).toMatch(kind === "tmpfs" ? "No space left on device" : FULL);
    }
    expect((await server.upload(small, "more", randomBytes(MB))).error?.message).toContain(FULL);
    expect(await server.delete(large)).toEqual({ http: 200 });
    await expect.poll(readiness).toBe(200);
    expect((await server.run("$ echo again", { environment: unstarted })).answer).toBe("again");

    const { id } = await server.run(`$ ${wait("stopped")}`, { background: true });
    await reached("stopped");
    free = fillUp(disk.path);
    expect((await server.stop()).code).toBe(0);
    expect((await server.berth(["envs", "rm", small])).code).toBe(0);
    free();
    free = () => {};
    await server.start();
    expect((await server.ended(id)).status).toBe("completed");
  });
});
