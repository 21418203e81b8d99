import type { EgressDecision, Emit } from "../../protocol/events.ts";

export const MAX_IN_FULL = 10_000;
export const MAX_FIRSTS = 1000;

/**
 * Logs the proxy's decisions. A program can make them far faster than a model acts, so past a limit only the first
 * of each kind for each host is kept.
 */
export function egressEvents(emit: Emit): (decision: EgressDecision) => void {
  let count = 0;
  const seen = new Set<string>();
  // A write that fails will fail for the run's own next event too.
  const log = (event: Parameters<Emit>[0]): void => void emit(event).catch(() => {});

  return (decision) => {
    count += 1;
    if (count === MAX_IN_FULL + 1) {
      const message = `After ${MAX_IN_FULL} network decisions, each host is logged once more, up to ${MAX_FIRSTS} hosts.`;
      log({ type: "notice", code: "egress_log_limit", message });
    }
    if (count > MAX_IN_FULL) {
      const kind = `${decision.allowed} ${decision.method} ${decision.host}`;
      if (seen.has(kind) || seen.size >= MAX_FIRSTS) return;
      seen.add(kind);
    }
    log({ type: "egress", ...decision });
  };
}
