import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { modelVariables, serve } from "../support/cli.ts";
import { descriptorsOf, fillUp, memoryDisk, mountsBelow, processesOf, TWO_DAYS_LATER } from "../support/host.ts";
import { shareBaseImages } from "../support/sandbox.ts";
import { frames } from "../support/server.ts";
import { NOTHING, storedIn } from "../support/stored.ts";
import { unreliableProvider } from "./unreliable-provider.ts";

const SEEDS = (process.env.SOAK_SEEDS ?? "1,2,3").split(",").map(Number);
const ROUNDS = 4;
const CLIENTS = 4;

/** The seed fixes each stream of choices, though not how they interleave. */
function randomOf(seed) {
  const numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 5000 });
  let next = 0;
  return (below) => numbers[next++ % numbers.length] % below;
}

/** Mixed load. It notes what the server has acknowledged; a request that fails promises nothing. */
function client(id, random, current, noted) {
  const environment = () => noted.environments[random(noted.environments.length || 1)];
  const actions = [
    async (name) => {
      const run = await current().run(`count ${name}`, {
        background: true,
        environment: random(2) ? environment() : undefined,
      });
      if (!run.id) return;
      noted.runs.push(run);
      noted.environments.push(run.environment_id);
      await Promise.race([
        current()
          .ended(run.id)
          .catch(() => {}),
        sleep(3000),
      ]);
    },
    async (name) => {
      const body = { agent: "berth", input: `count ${name}`, stream: true };
      let left = 1 + random(30);
      for await (const { interaction } of frames(await current().send("/interactions", { body }))) {
        if (interaction?.status === "in_progress") noted.runs.push(interaction);
        if (--left === 0) break;
      }
    },
    async (name) => {
      const file = `/v1beta/environments/${environment()}/files/workspace/${name}`;
      if ((await current().call(`/upload${file}`, { method: "PUT", body: name })).http === 200)
        noted.uploads.push({ file, name });
    },
    async () => {
      const fork = await current().call("/environments", { body: { from_environment: environment() } });
      if (fork.id && random(2)) await current().call(`/environments/${fork.id}`, { method: "DELETE" });
      else if (fork.id) noted.environments.push(fork.id);
    },
  ];
  return async (isOver) => {
    for (let count = 0; !isOver(); count++) {
      await actions[random(actions.length)](`c${id}n${count}`).catch(() => {});
      await sleep(200);
    }
  };
}

test.each(SEEDS)("under faults with the seed %i, nothing is lost, repeated or leaked", async (seed) => {
  const random = randomOf(seed);
  const disk = memoryDisk(300);
  shareBaseImages(join(disk.path, "sandboxes"));
  const provider = await unreliableProvider(randomOf(seed + 1000));
  const start = (more = {}) =>
    serve({
      env: { BERTH_DATA_DIR: disk.path, BERTH_SANDBOX_IDLE_SECONDS: "2", ...modelVariables(provider), ...more },
    });
  let server = await start();
  onTestFinished(async () => {
    await server.stop("SIGKILL");
    await provider.close();
    await vi.waitFor(disk.remove, { timeout: 10_000 });
  });
  await server.run("$ true");

  const noted = { runs: [], environments: [], uploads: [] };
  let isOver = false;
  const clients = Array.from({ length: CLIENTS }, (_, id) =>
    client(id, randomOf(seed + 2000 + id), () => server, noted)(() => isOver),
  );
  const faults = [
    async () => {
      await server.stop("SIGKILL");
      server = await start();
    },
    async () => {
      for (const { pid, command } of processesOf(disk.path)) {
        if (command.startsWith("berth-guest"))
          await Promise.resolve(pid)
            .then((each) => process.kill(each, "SIGKILL"))
            .catch(() => {});
      }
    },
    async () => {
      const free = fillUp(disk.path);
      await sleep(1000 + random(3000));
      free();
      expect((await server.call("/agents")).http, "the server outlives a full disk").toBe(200);
    },
  ];
  try {
    for (let count = 0; count < ROUNDS * faults.length; count++) {
      await sleep(2000 + random(5000));
      await faults[count % faults.length]();
    }
  } finally {
    isOver = true;
    provider.calm();
  }
  await Promise.all(clients);

  const endings = {};
  for (const { id, environment_id } of noted.runs) {
    const { status, steps, errors } = await server.ended(id);
    const ending = errors?.[0].code ?? status;
    endings[ending] = (endings[ending] ?? 0) + 1;
    const read = await server.run("$ touch /workspace/lines; cat /workspace/lines", { environment: environment_id });
    expect(read.status, JSON.stringify(read)).toBe("completed");
    const lines = read.answer.split("\n");
    expect(new Set(lines).size, "no command ran twice").toBe(lines.length);
    const done = steps.filter(({ type, is_error }) => type === "code_execution_result" && !is_error);
    expect(lines).toEqual(expect.arrayContaining(done.map(({ result }) => /c\d+n\d+\.\d/.exec(result)[0])));
  }
  for (const { file, name } of noted.uploads) expect(await (await server.send(`${file}?alt=media`)).text()).toBe(name);
  console.log({ seed, endings, uploads: noted.uploads.length, provider: provider.faults });
  expect(Math.min(endings.completed, noted.uploads.length, ...Object.values(provider.faults))).toBeGreaterThan(0);

  await expect
    .poll(async () => (await server.call("/berth/v1/interactions?status=in_progress")).interactions)
    .toEqual([]);
  for (const { id } of (await server.call("/environments?page_size=1000")).environments) {
    expect(await server.call(`/environments/${id}`, { method: "DELETE" })).toEqual({ http: 200 });
  }
  await expect.poll(() => processesOf(disk.path)).toEqual([]);
  expect(mountsBelow(disk.path)).toEqual([]);
  const fresh = await start();
  const baseline = descriptorsOf(fresh.child.pid);
  await fresh.stop();
  await expect.poll(() => descriptorsOf(server.child.pid)).toBeLessThan(baseline + 10);
  await server.stop();

  server = await start(TWO_DAYS_LATER);
  await expect.poll(() => storedIn(disk.path)).toEqual(NOTHING);
});
