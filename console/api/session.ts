import { call, hasStatus, PROOF } from "./http.ts";
import { queryClient, SESSION } from "./queries.ts";

export interface Session {
  project: string;
  version: string;
}

export function readSession(): Promise<Session | null> {
  return call<Session>("GET", SESSION).catch((error) => (hasStatus(error, 401) ? null : Promise.reject(error)));
}

export async function signIn(secret: { token: string } | { key: string }): Promise<void> {
  localStorage.setItem(PROOF, (await call<{ proof: string }>("POST", SESSION, secret)).proof);
  await forgetAll();
}

export async function signOut(): Promise<void> {
  await call("DELETE", SESSION);
  localStorage.removeItem(PROOF);
  await forgetAll();
}

/** What one project showed must not be seen in the next. */
export function forgetAll(): Promise<void> {
  queryClient.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== SESSION });
  return queryClient.resetQueries();
}

/** Takes a link's token out of the address bar and the history. */
export function takeLinkToken(): string | undefined {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", location.pathname + location.search);
  return token ?? undefined;
}
