import {
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  type UseMutationResult,
  type UseQueryResult,
  useInfiniteQuery,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { useMemo } from "react";
import { call, hasStatus, isRefusal, withQuery } from "./http.ts";

export const SESSION = "/berth/v1/console/session";
const POLL_MS = 3000;

export function noticeSignOut(error: unknown): void {
  if (hasStatus(error, 401)) queryClient.setQueryData([SESSION], null);
}

/** A query's key is its URL. */
export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    // The server is often on this machine, where being offline does not matter.
    queries: { networkMode: "always", retry: (failures, error) => failures < 1 && !isRefusal(error) },
    // A request may hold a secret, so none is kept.
    mutations: { networkMode: "always", gcTime: 0 },
  },
});

export function useGet<Answer>(url: string, { poll = false, enabled = true } = {}): UseQueryResult<Answer> {
  return useQuery({
    queryKey: [url],
    queryFn: () => call<Answer>("GET", url),
    enabled,
    refetchInterval: poll && POLL_MS,
  });
}

export interface List<Item> {
  data: Item[] | undefined;
  error: Error | null;
  hasMore: boolean;
  isFetching: boolean;
  loadMore(): void;
  refetch(): unknown;
}

/** Reads a paged list. It refreshes itself only while it has one page, since a refresh reads them all. */
export function useList<Item>(
  url: string,
  plural: string,
  { poll = false, keepOld = false, size = 100 } = {},
): List<Item> {
  const query = useInfiniteQuery({
    queryKey: [url, size],
    queryFn: ({ pageParam }) =>
      call<Record<string, Item[]> & { next_page_token?: string }>(
        "GET",
        withQuery(url, { page_size: size, page_token: pageParam }),
      ),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_page_token,
    placeholderData: keepOld ? keepPreviousData : undefined,
    refetchInterval: ({ state }) => poll && (state.data?.pages.length ?? 1) === 1 && POLL_MS,
    refetchOnWindowFocus: ({ state }) => state.data?.pages.length === 1,
  });
  const data = useMemo(() => query.data?.pages.flatMap((page) => page[plural] ?? []), [query.data, plural]);
  const { error, hasNextPage: hasMore, isFetching, refetch, fetchNextPage } = query;
  return { data, error, hasMore, isFetching, refetch, loadMore: fetchNextPage };
}

/** Makes a change on the server. Whatever is on the screen is then read again. */
export function useAction<Answer, Input = void>(
  act: (input: Input) => Promise<Answer>,
  then?: (answer: Answer) => void,
): UseMutationResult<Answer, Error, Input> {
  return useMutation({
    mutationFn: act,
    onSuccess(answer) {
      then?.(answer);
      void queryClient.invalidateQueries();
    },
  });
}
