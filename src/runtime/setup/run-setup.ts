import { withSetup } from "../../bundle/setup.ts";
import type { Emit } from "../../protocol/events.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import type { Store } from "../../store/store.ts";
import type { Bundles } from "../agents/bundles.ts";
import type { Environments } from "../environments/environments.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import { repositoriesOf } from "../repositories/paths.ts";
import type { LayerCache } from "../sources/layer-cache.ts";
import { hashInputs } from "./inputs.ts";
import { addKeptResult } from "./kept-result.ts";
import { readMarker, runScript } from "./script.ts";

export interface SetupParts {
  store: Store;
  environments: Environments;
  bundles: Bundles;
  layerCache: LayerCache;
}

/** Brings a run's files to the state that its setup script leaves. If it rejects, it has released the environment. */
export async function runSetup(
  parts: SetupParts,
  run: InteractionRecord,
  environment: OpenEnvironment,
  emit: Emit,
  signal: AbortSignal,
): Promise<void> {
  try {
    await setUp(parts, run, environment, (message) => emit({ type: "notice", code: "setup", message }), signal);
  } catch (error) {
    // With no checkpoint, a new environment still counts as one at the next attempt.
    await environment.release({ endsProcesses: signal.aborted }).catch(() => {});
    throw error;
  }
}

async function setUp(
  { store, environments: { disks }, bundles, layerCache: cache }: SetupParts,
  { project, id, request }: InteractionRecord,
  environment: OpenEnvironment,
  tell: (message: string) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const { record, lease } = environment;
  const { setup } = withSetup(await bundles.load(project, record.bundleDigest), request.setup);
  if (!setup) return;
  // A task that is taken up in the middle must find the files as it left them.
  if (request.branched_at_step || request.answer_digest || (await store.checkpoints.of(project, id)).length > 0) return;

  const sandbox = await environment.sandbox;
  const repositories = repositoriesOf(record.config);
  const { hash, unmatched } = await hashInputs(sandbox, setup, repositories, signal);
  const marker = await readMarker(sandbox);
  if (marker?.includes(hash)) return;
  if (unmatched.length > 0) {
    await tell(`In setup_inputs, no file matches ${unmatched.join(", ")}. Paths start at ${repositories[0] ?? "/"}.`);
  }

  const job = { setup, repositories, hash, signal };
  await lease.checkpoint();
  const isUsed = marker || lease.copy.disk.state.processes.length > 0 || (await store.checkpoints.latest(record.id));
  if (!isUsed) return addKeptResult({ disks, cache, environment, tell }, job);
  // What the script makes of files that an agent has changed must reach no other environment.
  await tell("Running the setup script in this environment, since the script or its inputs have changed.");
  await runScript(sandbox, job, { isInPlace: true });
}
