import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { berth, spawnBerth } from "../support/cli.ts";
import { docker, dockerChoice, IMAGE } from "../support/docker.ts";
import { dockerCommands } from "../support/docker-servers.ts";
import { expectWhole, fixturePath, madeBy } from "../support/release-fixture.ts";
import { client } from "../support/server.ts";
import { storedIn } from "../support/stored.ts";

const FIXTURE = "release-0.1/docker";
const made = madeBy(FIXTURE);

async function unpack() {
  // The fixture's environments have been idle since their release.
  const commands = await dockerCommands({ BERTH_ENVIRONMENT_DAYS: "0" });
  const dataDir = commands.env.BERTH_DATA_DIR;
  execFileSync("tar", ["-xpzf", fixturePath(FIXTURE, "data.tar.gz"), "-C", dataDir]);
  const old = (...names) => join(dataDir, "sandboxes/docker", ...names);
  const manifestOf = (disk) => JSON.parse(fs.readFileSync(old("disks", `${disk}.json`), "utf8"));
  return { ...commands, dataDir, old, manifestOf };
}

/** These environments were made on another image, which the model is told after the output. */
async function expectSurveys(server, surveys) {
  const api = client(server.url, made.key);
  for (const { environment, command, output } of surveys) {
    const { id, answer } = await api.run(`$ ${command}`, { environment });
    expect(answer.slice(0, output.length)).toBe(output);
    expect(JSON.stringify(await api.events(id))).toContain("image has changed");
  }
}

test("a data folder of 0.1 opens whole, however often its upgrade is killed", async () => {
  const { env, dataDir, old, manifestOf, start } = await unpack();
  const disks = fs.readdirSync(old("disks")).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);
  // The other disks last ran on this machine's image, as a user's would have.
  const image = await docker("image", "inspect", "--format", "{{.Id}}", IMAGE);
  for (const disk of disks.filter((name) => !made.surveys.some(({ environment }) => environment === name)))
    fs.writeFileSync(old("disks", `${disk}.json`), JSON.stringify({ ...manifestOf(disk), image }));

  const delays = fc.sample(fc.noBias(fc.nat(150)), { seed: Number(process.env.SEED ?? 1), numRuns: 100 });
  const reached = new Set();
  for (let kills = 0; fs.existsSync(old("disks")); kills++) {
    const { child, printed, ended } = spawnBerth(["serve", "--port", "0"], { env });
    const [, left] = await printed(/"left":(\d+)|listening/);
    reached.add(Number(left));
    // Each try finishes one disk, and is killed in the next.
    await printed(/"left":.*"left":|listening/s);
    await sleep(delays[kills]);
    child.kill("SIGKILL");
    await ended;
  }
  expect([...reached].filter((left) => left < disks.length).length, "kills that came midway").toBeGreaterThan(1);
  expect(fs.readdirSync(old())).toEqual(["containers"]);

  const server = await start();
  await expectSurveys(server, made.surveys);
  await server.stop();
  const wrapper = ["env", ...Object.entries(dockerChoice()).map((variable) => variable.join("="))];
  await expectWhole({ home: dataDir, dataDir, options: { wrapper } }, made);
}, 600_000);

test("an upgrade waits for its image, passes a lowered limit, and sets aside only the disks whose layers are damaged", async () => {
  const { env, dataDir, old, manifestOf, start } = await unpack();
  const list = (more = {}) => berth(["envs", "list"], { env: { ...env, ...more } });
  const backUp = () => berth(["backup", join(dataDir, "backup.tgz")], { env });
  expect((await backUp()).stderr).toContain("run `berth envs list`");
  // A shell that lacks the setting uses another driver, which must leave these disks alone.
  expect(await list({ BERTH_SANDBOX: "", BERTH_SANDBOX_IMAGE: "" })).toMatchObject({ code: 0 });
  expect((await list({ BERTH_SANDBOX_IMAGE: "absent" })).stderr).toMatch(/No such image: absent.*Nothing is lost/s);

  const [whole, ...damaged] = made.surveys;
  const lost = damaged.map(({ environment }) => environment);
  const [cutShort, missing] = lost.map((disk) => old("layers", manifestOf(disk).layers.at(-1).id));
  fs.truncateSync(cutShort, 100);
  fs.rmSync(missing);
  // The second of these finds the work done, and must leave what the first has set aside.
  const results = await Promise.all([1, 2].map(() => list({ BERTH_SANDBOX_DISK_MB: "1" })));
  expect(results).toMatchObject([{ code: 0 }, { code: 0 }]);
  for (const disk of lost) {
    expect(results.map(({ stderr }) => stderr).join()).toMatch(
      new RegExp(`${disk}.*not upgraded|not upgraded.*${disk}`),
    );
    expect(fs.readdirSync(old("lost-disks"))).toContain(`${disk}.json`);
    expect(storedIn(dataDir).disks).not.toContain(disk);
  }
  expect(fs.existsSync(cutShort)).toBe(true);
  expect(await backUp()).toMatchObject({ code: 0 });
  await expectSurveys(await start(), [whole]);
});
