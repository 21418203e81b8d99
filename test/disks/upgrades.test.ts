import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { placeOfThisProcess, startOf } from "../../src/concurrency/processes.ts";
import { removeTree } from "../../src/sandbox/drivers/local/host/system.ts";
import { berth, spawnBerth } from "../support/cli.ts";
import { expectWhole, madeBy, unpackFor } from "../support/release-fixture.ts";
import { query, storedIn } from "../support/stored.ts";
import { THIS_USER, USERS } from "../support/users.ts";

const RELEASE = "release-0.1";
const made = madeBy(RELEASE);
const optionsOf = ({ options, home, dataDir }) => ({ ...options, env: { HOME: home, BERTH_DATA_DIR: dataDir } });
const oldDisks = ({ dataDir }) => join(dataDir, "sandboxes/disks");

describe.each(USERS)("the upgrade of a data folder of 0.1, as %s", (user) => {
  test("loses nothing, however often it is killed", async () => {
    const place = await unpackFor(user, RELEASE);
    const delays = fc.sample(fc.noBias(fc.nat(80)), { seed: 1, numRuns: 6 });
    const upgradedAtKills = [];
    // The fixture has three disks. Each is met twice.
    for (const left of [3, 3, 2, 2, 1, 1]) {
      const { child, printed, ended } = spawnBerth(["serve", "--port", "0"], optionsOf(place));
      await printed(new RegExp(`"left":[1-${left}]|listening`));
      await sleep(upgradedAtKills.length === 0 ? 0 : delays.pop());
      child.kill("SIGKILL");
      await ended;
      const upgraded = storedIn(place.dataDir).disks.filter((name) => !name.startsWith("upgrade"));
      if (fs.existsSync(oldDisks(place))) upgradedAtKills.push(upgraded.length);
    }
    expect(upgradedAtKills, "the disks that were done at each kill that came midway").not.toEqual([]);
    await expectWhole(place, made);
  }, 300_000);
});

test("two processes that start together upgrade once", async () => {
  const place = await unpackFor(THIS_USER, RELEASE);
  const results = await Promise.all([1, 2].map(() => berth(["envs", "list"], optionsOf(place))));
  expect(results).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(results.flatMap(({ stderr }) => stderr.match(/Upgrading .*/g) ?? [])).toHaveLength(3);
  await expectWhole(place, made);
});

test("nothing is upgraded under a process of the earlier release", async () => {
  const place = await unpackFor(THIS_USER, RELEASE);
  const owner = ["old", placeOfThisProcess(), process.pid, startOf(process.pid), 0];
  query(place.dataDir, "insert into owners values (?, ?, ?, ?, ?)", ...owner);
  expect(await berth(["envs", "list"], optionsOf(place))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`as the process ${process.pid}. Stop it`),
  });
  expect(query(place.dataDir, "select * from schema_version")).toHaveLength(1);
  expect(fs.existsSync(oldDisks(place))).toBe(true);
});

test("a disk that had lost a layer is set aside and named, and the others are upgraded", async () => {
  const place = await unpackFor(THIS_USER, RELEASE);
  const lost = made.fork.environment_id;
  const { frozen, writable } = JSON.parse(fs.readFileSync(join(oldDisks(place), lost, "manifest.json"), "utf8"));
  await removeTree(join(place.dataDir, "sandboxes/layers", writable ?? frozen.at(-1)));
  expect(await berth(["envs", "list"], optionsOf(place))).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(lost),
  });
  expect(fs.readdirSync(join(place.dataDir, "sandboxes/lost-disks"))).toContain(lost);
  expect(storedIn(place.dataDir).disks).toContain(made.second.environment_id);
});
