import type { CheckpointStore } from "../../store/checkpoint-store.ts";
import type { InteractionRecord } from "../../store/interaction-store.ts";

export const UNDO_NOTICE = "An undo has put every file back";
const UNHEARD_UNDO = `${UNDO_NOTICE} to an earlier state since your last turn. Look at the files before you rely on them.`;
const BRANCHED = "The sandbox is new. It has the files as they were at this point, but no background process.";

/**
 * Adds what a run's conversation does not know of its files to the sandbox's own `notices`. Those go to the next run in
 * the environment, which may be of another conversation.
 */
export async function openingNotices(
  checkpoints: CheckpointStore,
  { id, project, parentId, environmentId, request }: InteractionRecord,
  notices: string[],
): Promise<string[]> {
  const hasStarted = async (): Promise<boolean> => (await checkpoints.of(project, id)).length > 0;
  if (request.branched_at_step) return (await hasStarted()) ? notices : [...notices, BRANCHED];
  if (!parentId || notices.some((notice) => notice.startsWith(UNDO_NOTICE))) return notices;
  const undo = await checkpoints.latestUndo(environmentId);
  const [parent] = undo ? await checkpoints.of(project, parentId) : [];
  const isUnheard = undo && parent?.environment_id === environmentId && parent.position < undo.position;
  return isUnheard && !(await hasStarted()) ? [...notices, UNHEARD_UNDO] : notices;
}
