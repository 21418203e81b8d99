import { call, path, withQuery } from "./http.ts";
import { useList } from "./queries.ts";
import type { RunSummary } from "./types.ts";

export const runUrl = (id: string): string => path`/berth/v1/interactions/${id}`;

export function followUp(
  id: string,
  body: { input: unknown; environment?: string; max_total_tokens?: number },
): Promise<RunSummary> {
  return call("POST", `${runUrl(id)}/follow-ups`, body);
}

/** Lists the runs that went on from this one in its environment. */
export function useFollowUps({ id, environment_id }: RunSummary, { poll = false } = {}): RunSummary[] {
  const url = withQuery("/berth/v1/interactions", { environment_id, previous_interaction_id: id });
  return useList<RunSummary>(url, "interactions", { poll }).data ?? [];
}
