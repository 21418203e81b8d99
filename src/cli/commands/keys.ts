import { DEFAULT_PROJECT, type Runtime } from "../../runtime/runtime.ts";
import type { Settings } from "../../settings/settings.ts";
import { openLocalRuntime } from "../local-runtime.ts";
import { type ListOptions, printList } from "../table.ts";
import { plain, tell } from "../terminal.ts";

export function createKey(name = "", _: object, settings: Settings): Promise<void> {
  return withRuntime(settings, async ({ keys, flush }) => {
    const { id, key } = await keys.create(settings.project, name);
    await flush();
    tell(`Made key ${id} for the project ${settings.project}. It is shown only this once:`);
    console.log(key);
  });
}

export function listKeys(options: ListOptions, settings: Settings): Promise<void> {
  return withRuntime(settings, async ({ keys }) =>
    printList(
      await keys.list(),
      {
        ID: ({ id }) => id,
        PROJECT: ({ project }) => project,
        NAME: ({ name }) => name || undefined,
        MADE: ({ created_at }) => new Date(created_at).toISOString(),
        STATUS: ({ revoked_at }) => (revoked_at ? "revoked" : "active"),
      },
      options,
      "There is only the server's own key. Make another with: berth keys create NAME --project PROJECT",
    ),
  );
}

export function revokeKey(id: string, _: object, settings: Settings): Promise<void> {
  return withRuntime(settings, async ({ keys, flush }) => {
    await keys.revoke(id);
    await flush();
    tell(`Revoked ${plain(id)}. Its next request is refused.`);
  });
}

async function withRuntime(settings: Settings, work: (runtime: Runtime) => Promise<void>): Promise<void> {
  if (settings.server) tell(`Keys are kept in the data folder ${settings.dataDir}; BERTH_SERVER does not apply.`);
  const runtime = await openLocalRuntime({ ...settings, project: DEFAULT_PROJECT });
  await work(runtime).finally(runtime.close);
}
