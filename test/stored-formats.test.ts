import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { berth } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { expectWhole, fixturePath, madeBy, RELEASES, unpackFor } from "./support/release-fixture.ts";
import { homeOf, THIS_USER, USERS } from "./support/users.ts";

describe.each(RELEASES)("what %s stored", (release) => {
  const fixture = (name) => fixturePath(release, name);

  test.each(USERS)("the data folder serves %s", async (user) => {
    await expectWhole(await unpackFor(user, release), madeBy(release));
  });

  test("the backup restores", async () => {
    const place = homeOf(THIS_USER);
    onTestFinished(place.remove);
    expect(await berth(["restore", fixture("backup.tar.gz"), "--data-dir", place.dataDir])).toMatchObject({ code: 0 });
    fs.rmSync(join(place.dataDir, "sandboxes/bases"), { recursive: true, force: true });
    place.shareBases(place.dataDir);
    await expectWhole(place, madeBy(release));
  });

  test("the recordings of a run and of a test replay", async () => {
    const data = dataFolder();
    onTestFinished(data.remove);
    const cwd = fileTree();
    fs.cpSync(fixture("recorded"), cwd, { recursive: true });
    const options = { cwd, env: { BERTH_DATA_DIR: data.path } };
    expect(await berth(["test", "--replay"], options)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("1 passed"),
    });
    await berth(["run", "Count.", "--replay", "tests/recording.json", "--out", "out"], options);
    expect(fs.readFileSync(join(cwd, "out/workspace/count"), "utf8")).toBe("2\n");
  });

  test("the lock installs what it pins, and its installed skills still fit it", async () => {
    const home = fileTree();
    const cwd = join(home, "agent");
    fs.cpSync(fixture("agent"), cwd, { recursive: true });
    fs.writeFileSync(join(home, ".gitconfig"), `[url "file://${home}/"]\ninsteadOf=https://git.test/\n`);
    execFileSync("git", ["clone", "--quiet", "--bare", fixture("skills.bundle"), join(home, "skills.git")]);
    const install = (...flags) => berth(["install", ...flags], { cwd, env: { HOME: home } });

    expect(await install("--frozen", "--offline")).toMatchObject({ code: 0 });
    fs.rmSync(join(cwd, "skills"), { recursive: true });
    expect(await install("--frozen")).toMatchObject({ code: 0 });
    expect(fs.readdirSync(join(cwd, "skills"))).toEqual(["chart", "report", "style"]);
    expect(execFileSync(join(cwd, "skills/chart/draw.sh"), { encoding: "utf8" })).toBe("1.2.0\n");
    expect(await install()).toMatchObject({ code: 0 });
    expect(fs.readFileSync(join(cwd, "agents.lock"))).toEqual(fs.readFileSync(fixture("agent/agents.lock")));
  });
});
