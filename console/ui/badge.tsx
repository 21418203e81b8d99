import type { ReactNode } from "react";

export type Tone = "good" | "warn" | "bad" | "busy" | "plain";

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** Runs, triggers, executions, environments and credentials share these. */
export const STATUSES = {
  in_progress: ["Running", "busy"],
  completed: ["Completed", "good"],
  requires_action: ["Needs an answer", "warn"],
  incomplete: ["Paused", "warn"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
  active: ["Active", "good"],
  paused: ["Paused", "warn"],
  error: ["Stopped by failures", "bad"],
  skipped: ["Skipped", "plain"],
  timed_out: ["Timed out", "bad"],
  expired: ["Expired", "plain"],
  revoked: ["Revoked", "bad"],
} satisfies Record<string, [string, Tone]>;

export function StatusBadge({ status }: { status: keyof typeof STATUSES }): ReactNode {
  const [label, tone] = STATUSES[status];
  return <span className={`badge status ${tone}`}>{label}</span>;
}
