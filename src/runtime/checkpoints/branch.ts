import type { BranchRequest } from "../../protocol/checkpoint.ts";
import { BerthError } from "../../protocol/errors.ts";
import { UNDO_PREFIX } from "../../store/checkpoint-store.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";
import { followUp } from "../runs/follow-up.ts";
import type { CheckpointParts, Checkpoints } from "./checkpoints.ts";

/** Starts a background run in a new environment, with the files and the conversation as they were after a step. */
export async function branch(
  { store, environments, interactions, checkpoints }: CheckpointParts & { checkpoints: Checkpoints },
  project: string,
  id: string,
  { step, input = { content: [], results: [] }, model }: BranchRequest,
): Promise<InteractionRecord> {
  if (input.results.length > 0) {
    throw new BerthError("invalid_request", "A branch takes a message, and no function results. Send text.");
  }
  if (id.startsWith(UNDO_PREFIX)) {
    throw new BerthError("invalid_request", "An undo has no conversation to branch. Give the id of a run.");
  }
  const original = await interactions.find(project, id);
  const lastOpened = await store.events.lastSeq(id, ["tool_proposed", "tool_started"]);
  const timeline = await checkpoints.timeline(project, id);
  await environments.get(project, original.environmentId);
  const snapshot = timeline.at(step);
  // Step 0 keeps the task, and whatever Berth told the model before its first reply.
  const [firstReply] = await store.events.positions(id, ["reply"]);
  const seq = timeline.stepEnds[step - 1] ?? (firstReply ? firstReply.seq - 1 : await store.events.lastSeq(id));
  // A step's checkpoint is certain to be there once the next step has begun.
  if (original.status === "in_progress" && step > 0 && lastOpened < seq) {
    const message = `Step ${step} is the latest of a run that is under way. Choose an earlier one, or wait for the next.`;
    throw new BerthError("failed_precondition", message);
  }

  const environment = await environments.fork(project, original.environmentId, {
    past: { snapshot, position: timeline.position },
  });
  try {
    return await followUp(interactions, original, { input, environment: environment.id }, { step, seq, model });
  } catch (error) {
    await environments.delete(project, environment.id).catch(() => {});
    throw error;
  }
}
