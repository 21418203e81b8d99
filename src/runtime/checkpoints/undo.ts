import { randomBytes } from "node:crypto";
import type { ChangeSummary, Undo } from "../../protocol/checkpoint.ts";
import { BerthError } from "../../protocol/errors.ts";
import { DELETED_PREFIX, UNDO_PREFIX } from "../../store/checkpoint-store.ts";
import { installedAt } from "../environments/installed-files.ts";
import { summariseChanges } from "./changes.ts";
import type { CheckpointWriter } from "./checkpoint-writer.ts";
import type { CheckpointParts, Checkpoints } from "./checkpoints.ts";
import { UNDO_NOTICE } from "./opening-notices.ts";
import { outsideRequests } from "./outside-requests.ts";
import type { Timeline } from "./timeline.ts";

/** The model is told the names of this many files, and of as many requests. */
const MAX_TOLD = 10;

export interface UndoParts extends CheckpointParts {
  checkpoints: Checkpoints;
  checkpointWriter: CheckpointWriter;
}

/** Puts an environment's files back as they were after a step of a run, or before an undo. */
export async function undo(
  parts: UndoParts,
  project: string,
  id: string,
  step: number,
  signal?: AbortSignal,
): Promise<Undo> {
  const { store, environments, checkpoints, checkpointWriter } = parts;
  const timeline = await checkpoints.timeline(project, id);
  const { id: environment_id, installed } = await environments.get(project, timeline.environmentId);
  await requireNoRun(parts, project, environment_id);
  const snapshot = timeline.at(step);
  const { disks } = environments;
  const busy = new AbortController();
  const onWait = (): void => {
    const message = "A run, shell or upload is using the environment. Wait for it to end.";
    if (environments.isOpen(environment_id)) busy.abort(new BerthError("failed_precondition", message));
  };

  return disks.withLease(
    environment_id,
    async ({ copy }) => {
      const later = await store.checkpoints.runsAfter(environment_id, timeline.position);
      const later_interaction_ids = later.filter((id) => !id.startsWith(DELETED_PREFIX));
      const later_deleted_runs = later.length - later_interaction_ids.length || undefined;
      const runs = [{ id, afterStep: step }, ...later_interaction_ids.map((id) => ({ id, afterStep: 0 }))];
      const sent = await outsideRequests(store.events, runs);
      const source_id = UNDO_PREFIX + randomBytes(12).toString("hex");
      let changes!: ChangeSummary;
      await copy.restore(snapshot, async (replaced) => {
        changes = await summariseChanges(disks.snapshots, replaced, snapshot);
        const write = await checkpointWriter.ofUndo(
          { project, environment_id, source_id, step: 1 },
          replaced,
          snapshot,
        );
        return {
          notice: noticeOf(momentOf(timeline, step), changes, sent.requests),
          alongside: (db) =>
            store.environments
              .update(environment_id, { installed: installedAt(installed, timeline.position) }, db)
              .then(() => write(db)),
        };
      });
      await store.environments.touch(project, environment_id);
      return { id: source_id, environment_id, step, changes, later_interaction_ids, later_deleted_runs, ...sent };
    },
    { onWait, signal: AbortSignal.any([busy.signal, ...(signal ? [signal] : [])]) },
  );
}

/** Waiting for the run would undo work that whoever asks has not seen. */
async function requireNoRun(
  { store, interactions }: UndoParts,
  project: string,
  environment_id: string,
): Promise<void> {
  const { items } = await store.interactions.list(project, { environment_id, status: "in_progress", page_size: 100 });
  for (const { id } of items) {
    // Looking a run up closes it if its owner has died.
    if ((await interactions.find(project, id)).status !== "in_progress") continue;
    throw new BerthError("failed_precondition", `The run "${id}" is using the environment. Wait for it, or cancel it.`);
  }
}

function momentOf({ title }: Timeline, step: number): string {
  if (title === undefined) return `${step === 0 ? "before" : "after"} an earlier undo`;
  return `${step === 0 ? "at the start" : `after tool call ${step}`} of the task ${JSON.stringify(title.slice(0, 80))}`;
}

function noticeOf(
  moment: string,
  { added, modified, deleted, first }: ChangeSummary,
  requests: Undo["requests"],
): string {
  const files = first.slice(0, MAX_TOLD).map(({ path, change }) => `${change} ${JSON.stringify(path.slice(0, 200))}`);
  const sent = requests
    .slice(0, MAX_TOLD)
    .map(({ method, host, path = "" }) => `${method} ${host} ${path.slice(0, 200)}`.trim());
  return [
    `${UNDO_NOTICE} as it was ${moment}, whatever the conversation says.`,
    `That added ${added}, modified ${modified} and deleted ${deleted} files${files.length > 0 ? `, among them: ${files.join(", ")}` : ""}.`,
    ...(sent.length > 0 ? [`What was sent to the network stays done, such as ${JSON.stringify(sent)}.`] : []),
  ].join(" ");
}
