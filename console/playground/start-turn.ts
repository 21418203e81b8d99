import { fileUrl } from "../api/files.ts";
import { call, hasStatus, path, send } from "../api/http.ts";
import { followUp } from "../api/runs.ts";
import type { Environment, RunSummary } from "../api/types.ts";
import { isBaseAgent } from "../ui/links.tsx";

export interface TurnRequest {
  text: string;
  files: File[];
  agent: string;
  /** This is empty for a fresh sandbox. */
  environment: string;
  previous?: RunSummary;
}

/** Remembers the uploads of an attempt that failed later on, so that the next attempt does not repeat them. */
const uploadedTo = new WeakMap<File, string>();

export async function startTurn({ text, files, agent, previous, ...turn }: TurnRequest): Promise<{ id: string }> {
  const chosen = previous?.environment_id ?? turn.environment;
  const environment = chosen || (files.length > 0 ? await freshEnvironment(agent) : "remote");
  const names = files.map(({ name }) => `/workspace/${name}`);
  const input = files.length > 0 ? `${text}\n\nAttached: ${names.join(", ")}` : text;
  try {
    for (const file of files) await upload(environment, file);
    if (previous) return await followUp(previous.id, { input });
    return await call("POST", "/v1beta/interactions", { agent, input, environment, background: true });
  } catch (error) {
    // An environment that cannot be deleted expires in time.
    if (!chosen && files.length > 0) await call("DELETE", path`/v1beta/environments/${environment}`).catch(() => {});
    throw error;
  }
}

async function freshEnvironment(agent: string): Promise<string> {
  const url = isBaseAgent(agent) ? "/v1beta/environments" : path`/berth/v1/agents/${agent}/environments`;
  return (await call<Environment>("POST", url)).id;
}

async function upload(environment: string, file: File): Promise<void> {
  if (uploadedTo.get(file) === environment) return;
  await send(`/upload${fileUrl(environment, `workspace/${file.name}`)}`, { method: "PUT", body: file }).catch(
    (error) => {
      throw hasStatus(error, 409)
        ? new Error(`The sandbox has a /workspace/${file.name} already. Rename your file.`)
        : error;
    },
  );
  uploadedTo.set(file, environment);
}
