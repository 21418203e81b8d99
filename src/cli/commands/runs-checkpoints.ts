import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { parseDotenv } from "../../bundle/dotenv.ts";
import type { Checkpoint, Undo } from "../../protocol/checkpoint.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Interaction } from "../../protocol/interaction.ts";
import { decodeBytes } from "../../protocol/text-file.ts";
import type { Settings, Variables } from "../../settings/settings.ts";
import { Api, path } from "../api.ts";
import { changeLine, printDiff, showUndo } from "../change-report.ts";
import { EXIT, exitCodeOf } from "../exit-codes.ts";
import { commandHere, stopSignal } from "../process.ts";
import { paint, plain, printJson, tell } from "../terminal.ts";
import { followRun } from "./runs.ts";

export async function listCheckpoints(api: Api, id: string, { json }: { json?: boolean }): Promise<undefined> {
  const checkpoints = await api.list<Checkpoint>(path`/berth/v1/interactions/${id}/checkpoints`, "checkpoints");
  if (json) return void printJson(checkpoints);
  if (checkpoints.length === 0) tell("No step of this run has a checkpoint with a changed file.");
  for (const [index, { step, changes, dropped }] of checkpoints.entries()) {
    if (step !== checkpoints[index - 1]?.step) console.log(`step ${step}${dropped ? ": dropped to save space" : ""}`);
    for (const change of changes) console.log(`  ${changeLine(change)}`);
  }
}

export async function diffRun(
  api: Api,
  id: string,
  only: string | undefined,
  { from, to }: { from?: number; to?: number },
): Promise<undefined> {
  const given = Object.entries({ from, to, path: only }).filter(([, value]) => value !== undefined);
  const query = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
  const { body } = await api.send(`${path`/berth/v1/interactions/${id}/diff`}?${query}`);
  await printDiff(Readable.from(body ?? [], { objectMode: false }));
}

export async function printPatch(api: Api, id: string, repository: string | undefined): Promise<undefined> {
  const query = new URLSearchParams(repository ? { path: repository } : {});
  const { body } = await api.send(`${path`/berth/v1/environments/${id}/patch`}?${query}`);
  await printDiff(Readable.from(body ?? [], { objectMode: false }));
}

export async function undoRun(
  api: Api,
  id: string,
  { step, json }: { step: number; json?: boolean },
): Promise<undefined> {
  const undo = await api.call<Undo>("POST", `${path`/berth/v1/interactions/${id}`}:undo`, { step });
  if (json) return void printJson(undo);
  const moment = step > 0 ? `after step ${step}` : id.startsWith("undo_") ? "before the undo" : "before the run";
  tell(`The environment ${plain(undo.environment_id)} is as it was ${moment}.`);
  showUndo(undo, commandHere("runs", "undo", undo.id));
}

interface BranchOptions {
  step: number;
  model?: string;
  detach?: boolean;
  json?: boolean;
}

export async function branchRun(
  id: string,
  input: string | undefined,
  options: BranchOptions,
  settings: Settings,
): Promise<number> {
  const { step, model, detach, json } = options;
  if (detach && !settings.server) {
    throw new BerthError(
      "invalid_request",
      "With no server, this command is what runs the branch. Leave out --detach, or give --server.",
    );
  }
  const api = await Api.open(settings, settings.server ? undefined : await agentVariables(settings, id));
  try {
    const run = await api.call<Interaction>("POST", `${path`/berth/v1/interactions/${id}`}:branch`, {
      step,
      input,
      model,
    });
    tell(paint("dim", plain(`Branch ${run.id}, environment ${run.environment_id}`)));
    if (detach) json ? printJson(run) : console.log(plain(run.id));
    if (detach) return EXIT.done;
    stopSignal().addEventListener(
      "abort",
      () => void api.call("POST", path`/interactions/${run.id}/cancel`).catch(() => {}),
    );
    const { denials } = await followRun(api, run.id, { follow: true, isQuiet: json });
    const interaction = await api.call<Interaction>("GET", path`/interactions/${run.id}`);
    if (json) printJson(interaction);
    return exitCodeOf({ interaction, denials });
  } finally {
    await api.close();
  }
}

/** A run from a folder may have had its provider's key from that folder's `.env`. */
async function agentVariables(settings: Settings, id: string): Promise<Variables | undefined> {
  const runtime = await (await import("../local-runtime.ts")).openLocalRuntime(settings);
  const { origin } = await runtime.interactions.find(settings.project, id).finally(runtime.close);
  return origin
    ? parseDotenv(".env", await readFile(join(origin, ".env")).then(decodeBytes, () => "")).values
    : undefined;
}
