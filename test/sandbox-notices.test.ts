import { expect, onTestFinished, test } from "vitest";
import { berth, modelVariables } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obedientModel, obeyChat } from "./support/obedient-model.ts";
import { startServer } from "./support/server.ts";
import { query } from "./support/stored.ts";

const CHANGED = "base image has changed";

/** As if the host's packages had changed since each environment last ran. */
function outdateBase(dataDir) {
  query(dataDir, "update disks set state = json_set(state, '$.image', '0123')");
}

test("berth run --continue tells the user and the model of a new base, and of a daemon that has gone", async () => {
  const [data, model] = [dataFolder(), await mockCompatibleServer(obeyChat)];
  onTestFinished(() => Promise.all([data.remove(), model.close()]));
  const options = {
    cwd: fileTree({ "AGENTS.md": "Obey." }),
    env: { BERTH_DATA_DIR: data.path, ...modelVariables(model) },
  };
  await berth(["run", "$ sleep 4242 >/dev/null &"], options);
  outdateBase(data.path);
  const { stderr } = await berth(["run", "--continue", "go on"], options);
  for (const told of [stderr, JSON.stringify(model.requests.at(-1).messages)]) {
    expect(told).toContain(CHANGED);
    expect(told).toMatch(/ended these background processes.*sleep 4242/);
  }
});

test("an upload or a shell leaves the notice for the next run, which alone gets it", async () => {
  const server = await startServer();
  onTestFinished(server.close);
  const { id } = await server.call("/environments", { body: {} });
  await expect.poll(() => query(server.dataDir, "select owner from disks")).toEqual([{ owner: null }]);
  outdateBase(server.dataDir);
  await server.call(`/upload/v1beta/environments/${id}/files/a`, { method: "PUT", body: "a" });
  await (await server.send(`/berth/v1/environments/${id}/shells`, { body: { command: ["true"] } })).text();
  const model = server.use(obedientModel());
  for (const task of ["one", "two"]) await server.run(task, { environment: id });
  expect(model.requests.map(({ messages }) => JSON.stringify(messages).includes(CHANGED))).toEqual([true, false]);
});

test("a follow-up is told of a server that a fork lacks, or that a cancel has ended", async () => {
  const server = await startServer();
  onTestFinished(server.close);
  const fork = async (from_environment) => (await server.call("/environments", { body: { from_environment } })).id;
  const told = async ({ id }, environment) => {
    const model = server.use(obedientModel());
    await server.run("go on", { previous_interaction_id: id, environment });
    return JSON.stringify(model.requests[0].messages);
  };
  const first = await server.run("$ sleep 4242 >/dev/null &");
  const environment = first.environment_id;
  expect(await told(first, await fork(await fork(environment)))).toMatch(/not its background processes.*sleep 4242/);
  expect(await told(first, environment)).not.toContain("background processes");

  const cancelled = await server.run("$ sleep 4343 & touch /up; wait", { environment, background: true });
  await expect.poll(async () => (await server.send(`/environments/${environment}/files/up?alt=media`)).ok).toBe(true);
  await server.call(`/interactions/${cancelled.id}:cancel`, { method: "POST" });
  expect(await told(cancelled, await fork(environment))).toMatch(/not its background processes.*sleep 4242/);
  expect(await told(cancelled, environment)).toMatch(
    /all processes that it started were ended.*ended these background processes.*sleep 4242/,
  );
});
