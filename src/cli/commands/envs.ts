import type { Environment } from "../../protocol/environment-resource.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import { type Api, path } from "../api.ts";
import { ExportRecord } from "../export-files-record.ts";
import { type ListOptions, printList } from "../table.ts";
import { plain, printJson, tell } from "../terminal.ts";

export async function listEnvironments(api: Api, options: ListOptions): Promise<undefined> {
  printList(
    await api.list<Environment>("/environments", "environments"),
    {
      ID: ({ id }) => id,
      STATUS: ({ status }) => status,
      FILES: ({ file_count }) => file_count,
      BYTES: ({ size_bytes }) => size_bytes,
      USED: ({ last_accessed }) => last_accessed,
      EXPIRES: ({ expires, held_by }) => expires ?? (held_by ? `held by ${held_by.join(", ")}` : "never"),
    },
    options,
    "There are no environments. Make one with: berth envs create",
  );
}

export async function showEnvironment(api: Api, id: string): Promise<undefined> {
  printJson(await api.call("GET", path`/environments/${id}`));
}

interface NetworkOptions {
  allow?: string[];
  offline?: boolean;
}

export function createEnvironment(api: Api, options: NetworkOptions): Promise<void> {
  return forkEnvironment(api, undefined, options);
}

export async function forkEnvironment(
  api: Api,
  from: string | undefined,
  { allow, offline }: NetworkOptions,
): Promise<void> {
  if (allow && offline) throw new BerthError("invalid_request", "Give --allow or --offline, not both.");
  const network = offline ? "disabled" : allow && { allowlist: allow.map((domain) => ({ domain })) };
  const { id } = await api.call<Environment>("POST", "/berth/v1/environments", { from_environment: from, network });
  console.log(plain(id));
}

export async function removeEnvironments(
  api: Api,
  ids: string[],
  _: object,
  { dataDir }: Settings,
): Promise<undefined> {
  for (const id of ids) {
    await api.call("DELETE", path`/environments/${id}`);
    await new ExportRecord(dataDir, id).remove();
    tell(`Deleted ${plain(id)}.`);
  }
}
