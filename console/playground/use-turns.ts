import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { call, hasStatus } from "../api/http.ts";
import { queryClient } from "../api/queries.ts";
import { runUrl } from "../api/runs.ts";
import type { RunSummary } from "../api/types.ts";

const MAX_TURNS = 20;

function readRun(id: string): Promise<RunSummary> {
  return queryClient.ensureQueryData({ queryKey: [runUrl(id)], queryFn: () => call<RunSummary>("GET", runUrl(id)) });
}

/** Lists the latest runs of the conversation that ends in `last`, oldest first. A deleted run ends the search. */
export function useTurns(last: string): UseQueryResult<RunSummary[]> {
  return useQuery({
    queryKey: ["turns", last],
    placeholderData: keepPreviousData,
    async queryFn() {
      const turns = [await readRun(last)];
      while (turns[0]?.previous_interaction_id && turns.length < MAX_TURNS) {
        const earlier = await readRun(turns[0].previous_interaction_id).catch((error) =>
          hasStatus(error, 404) ? undefined : Promise.reject(error),
        );
        if (!earlier) break;
        turns.unshift(earlier);
      }
      return turns;
    },
  });
}
