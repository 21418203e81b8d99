import { once } from "node:events";
import type { PinnedFile } from "./messages.ts";
import { restorePinnedFiles } from "./pinned-files.ts";
import { withOthersStopped } from "./stop-others.ts";

/** Settles when the exclusive command that is running has ended. */
let running: Promise<unknown> | undefined;
const changes = new Set<Promise<unknown>>();

/** Calls `start` at a moment when no exclusive command runs, unless the signal comes first. */
export async function whenAllowed<T>(start: () => Promise<T>, cancelled?: AbortSignal): Promise<T | undefined> {
  while (running) {
    if (cancelled?.aborted) return undefined;
    await (cancelled ? Promise.race([running, once(cancelled, "abort")]) : running);
  }
  return start();
}

/** The guest's own writes could undo a restored file as well as a process could. */
export async function changeFiles(change: () => Promise<void>): Promise<void> {
  await whenAllowed(() => {
    const changed = change().finally(() => changes.delete(changed));
    changes.add(changed);
    return changed;
  });
}

/** Must be called from `whenAllowed`. */
export function runAlone<T>(files: PinnedFile[], run: () => Promise<T>): Promise<T> {
  const result = Promise.allSettled(changes).then(() =>
    withOthersStopped(() => {
      restorePinnedFiles(files);
      return run();
    }),
  );
  running = Promise.allSettled([result]).then(() => {
    running = undefined;
  });
  return result;
}
