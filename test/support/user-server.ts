import { berth, modelVariables, serve, spawnBerth } from "./cli.ts";
import { mockCompatibleServer } from "./mock-provider.ts";
import { obeyChat } from "./obedient-model.ts";
import { API_KEY, client } from "./server.ts";
import { homeOf } from "./users.ts";

/** `berth serve` as one of `USERS`, with an obedient model, and that user's commands beside it. */
export async function userServer(user: string, given: { dataDir?: string; env?: object } = {}) {
  const place = homeOf(user);
  const { dataDir = place.dataDir } = given;
  place.shareBases(dataDir);
  const model = await mockCompatibleServer(obeyChat);
  const env = { HOME: place.home, BERTH_DATA_DIR: dataDir, ...modelVariables(model), ...given.env };
  const options = (more?) => ({ ...place.options, cwd: place.home, env: { ...env, ...more } });
  const server = {
    ...place,
    ...(await serve(options())),
    dataDir,
    env,
    /** All that the model was last sent. */
    lastPrompt: () => JSON.stringify(model.requests.at(-1).messages),
    berth: (args, more?) => berth(args, options(more)),
    spawnBerth: (args, more?) => spawnBerth(args, options(more)),
    /** Variables that send a command to this server. */
    remote: () => ({ BERTH_SERVER: server.url, BERTH_API_KEY: API_KEY }),
    /** Resolves with a function that gives a client of a new project, through restarts too. */
    async addProject(name) {
      const key = (await server.berth(["keys", "create", name, "--project", name])).stdout.trim();
      return () => client(server.url, key);
    },
    start: async (more?) => void Object.assign(server, await serve(options(more))),
    upload: (id, path, body) => server.call(`/upload/v1beta/environments/${id}/files/${path}`, { method: "PUT", body }),
    download: (id) => server.send(`/files/environment-${id}:download?alt=media`),
    delete: (id) => server.call(`/environments/${id}`, { method: "DELETE" }),
    async close() {
      await Promise.all([server.stop("SIGKILL"), model.close()]);
      await place.remove();
    },
  };
  return server;
}
