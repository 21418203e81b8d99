import type { EventEmitter } from "node:events";

/** How often to look for what another process wrote. */
const POLL_MS = 200;

/** Yields at once, and then whenever something may have changed. What happens during a turn causes one more. */
export async function* wakings(changes: EventEmitter, name: string, signal?: AbortSignal): AsyncGenerator<void> {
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
