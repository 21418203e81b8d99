import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { call, withQuery } from "../api/http.ts";
import type { Environment } from "../api/types.ts";

/** The environment that was used last comes first. The API lists the oldest first, so all pages are read. */
export function useEnvironments(): UseQueryResult<Environment[]> {
  return useQuery({
    queryKey: ["environments"],
    async queryFn() {
      const all: Environment[] = [];
      let page_token: string | undefined;
      do {
        const url = withQuery("/v1beta/environments", { page_size: 1000, page_token });
        const page = await call<{ environments: Environment[]; next_page_token?: string }>("GET", url);
        all.push(...page.environments);
        page_token = page.next_page_token;
      } while (page_token);
      return all.sort((a, b) => b.last_accessed.localeCompare(a.last_accessed));
    },
  });
}
