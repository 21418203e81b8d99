import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { DataFolder } from "../src/runtime/data/data-folder.ts";
import { addKeptEnvironments } from "../src/store/migrations.ts";
import { openSqlite } from "../src/store/sqlite.ts";
import { berth, modelVariables } from "./support/cli.ts";
import { fileTree } from "./support/file-tree.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { API_KEY, startServer } from "./support/server.ts";

const DAY_MS = 24 * 3_600_000;

test("what was made from the terminal outlasts a server's expiry, until it is pruned", async () => {
  const [server, mock] = [await startServer({ runDays: 1 }), await mockCompatibleServer(obeyChat)];
  const db = await openSqlite(DataFolder.at(server.dataDir).database);
  onTestFinished(() => Promise.all([db.destroy(), server.close(), mock.close()]));
  const cwd = fileTree({ "AGENTS.md": "" });
  const local = (...args) => berth(args, { env: { BERTH_DATA_DIR: server.dataDir, ...modelVariables(mock) }, cwd });
  const remote = { BERTH_SERVER: server.url, BERTH_API_KEY: API_KEY, BERTH_DATA_DIR: server.dataDir };
  const envs = (...args) => berth(["envs", ...args], { env: remote });
  const byApi = async (body = {}) => (await server.call("/environments", { body })).id;
  const active = async () => {
    const { environments } = await server.call("/environments");
    return environments
      .filter(({ status }) => status === "active")
      .map(({ id }) => id)
      .sort();
  };
  const age = async () => {
    await db
      .updateTable("environments")
      .set({ used_at: Date.now() - 8 * DAY_MS })
      .execute();
    await server.runtime.environmentResources.expire();
  };

  const early = JSON.parse((await local("run", "$ head -c 2500000 /dev/zero >/work", "--json")).stdout);
  const ephemeral = await byApi();
  // The first release did not mark them.
  await sql`alter table environments drop column kept`.execute(db);
  await addKeptEnvironments(db);
  const made = [(await envs("create")).stdout.trim(), (await envs("fork", ephemeral)).stdout.trim()];
  const recent = JSON.parse((await local("run", "hi", "--json")).stdout).environment_id;
  await byApi({ from_environment: made[0] });
  await age();
  const kept = [early.environment_id, ...made, recent].sort();
  expect(await active()).toEqual(kept);
  expect((await server.call(`/environments/${recent}`)).expires).toBeUndefined();

  await server.runtime.environments.hold("default", made[0], "a trigger");
  await age();
  await server.call(`/environments/${made[1]}/files`);
  const ofApi = await server.run("hi", { environment: made[1] });
  await db.updateTable("interactions").set({ updated_at: 0 }).execute();
  await server.runtime.history.expire();
  const answers = await Promise.all([early, ofApi].map(({ id }) => server.call(`/interactions/${id}`)));
  expect(answers.map(({ http }) => http)).toEqual([200, 404]);

  const unasked = await envs("prune");
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/2 environments, 2\.5 MB.*--yes/s) });
  expect(unasked.stdout).toMatch(new RegExp(`${early.environment_id} +2\\.5 MB .*head -c`));
  expect(await envs("prune", "--days", "9", "--yes")).toMatchObject({ code: 0, stdout: "" });
  expect(await active()).toEqual(kept);
  expect((await envs("prune", "--yes")).code).toBe(0);
  expect(await active()).toEqual(made.sort());
  expect((await local("run", "more", "--continue")).stderr).toMatch(/were deleted. Leave out --continue/);
});
