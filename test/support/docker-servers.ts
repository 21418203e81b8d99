import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { modelVariables, serve } from "./cli.ts";
import { dataFolder } from "./data-folder.ts";
import { docker, dockerChoice, dockerVariables, IMAGE, SMALL_IMAGE } from "./docker.ts";
import { mockCompatibleServer } from "./mock-provider.ts";
import { obeyChat } from "./obedient-model.ts";
import { startServer } from "./server.ts";

/** Like `startServer`, with containers. */
export async function dockerServer(flags = {}) {
  dockerVariables();
  const sandboxImage = flags.sandboxRuntime === "runsc" ? SMALL_IMAGE : IMAGE;
  const server = await startServer({ sandbox: "docker", sandboxImage, ...flags });
  async function containerWith(path: string) {
    for (; ; await pause(200)) {
      for (const name of containersOf(server.dataDir)) {
        const isThere = await docker("exec", name, "find", path).catch(() => false);
        if (isThere) return () => docker("kill", name).then(() => docker("wait", name).catch(() => {}));
      }
    }
  }
  return { ...server, containerWith };
}

export function containersOf(dataDir: string) {
  const folder = join(dataDir, "sandboxes/docker/containers");
  return existsSync(folder) ? readdirSync(folder) : [];
}

/** What the built commands need to use containers and the obedient model, until the test ends. */
export async function dockerCommands(more = {}) {
  const data = dataFolder();
  const mock = await mockCompatibleServer(obeyChat);
  const env = { BERTH_DATA_DIR: data.path, ...dockerChoice(), ...modelVariables(mock), ...more };
  const servers = [];
  onTestFinished(async () => {
    for (const server of servers) await server.stop();
    await Promise.all([mock.close(), data.remove()]);
  });
  return {
    env,
    start: async (others = {}) => servers[servers.push(await serve({ env: { ...env, ...others } })) - 1],
    containers: () => containersOf(data.path),
    /** All that the model last saw. */
    told: () => JSON.stringify(mock.requests.at(-1).messages),
  };
}
