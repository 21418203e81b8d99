import { once } from "node:events";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { Environments } from "./environments.ts";

/**
 * Until the signal aborts, has an environment's turn whenever no run or upload wants it. A shell thus always has a
 * network and a checkpoint after it, and keeps neither of them waiting.
 */
export async function takeSpareTurns(
  environments: Environments,
  record: EnvironmentRecord,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    const over = new AbortController();
    const wanted = once(environments.events, `wanted ${record.id}`, { signal })
      .catch(() => {})
      .then(() => over.abort());
    const open = await environments.open(record, { signal: over.signal, isSpare: true }).catch((error: unknown) => {
      if (!over.signal.aborted) throw error;
    });
    await wanted;
    await open?.release();
  }
}
