import type { EventEmitter } from "node:events";

/** Another process's writes raise no event here, so they are found by polling. */
const POLL_MS = 200;

/** Yields at once, then whenever something may have changed. A change during an iteration causes one more. */
export async function* watchChanges(changes: EventEmitter, name: string, signal?: AbortSignal): AsyncGenerator<void> {
  let isBehind = false;
  let wake = (): void => {};
  const onChange = (): void => {
    isBehind = true;
    wake();
  };
  const poll = setInterval(onChange, POLL_MS);
  changes.on(name, onChange);
  try {
    while (!signal?.aborted) {
      isBehind = false;
      yield;
      if (!isBehind) await new Promise<void>((resolve) => (wake = resolve));
    }
  } finally {
    clearInterval(poll);
    changes.off(name, onChange);
  }
}
