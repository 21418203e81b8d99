/** Shows that a request comes from this origin. It opens nothing without the session's cookie, which no script can read. */
export const PROOF = "berth.proof";

export class ApiError extends Error {
  constructor(
    /** This is 0 when the server was not reached. */
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** The same request would be refused again. */
export function isRefusal(error: unknown): boolean {
  return error instanceof ApiError && error.status >= 400 && error.status < 500;
}

/** This tagged template keeps each value inside its own segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function withQuery(url: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${url}${url.includes("?") ? "&" : "?"}${new URLSearchParams(given)}` : url;
}

/** Images and downloads cannot send a header, so their URL carries the proof. */
export function withProof(url: string): string {
  return withQuery(url, { proof: localStorage.getItem(PROOF) ?? undefined });
}

export async function send(url: string, init: RequestInit = {}): Promise<Response> {
  const headers = { "x-berth-proof": localStorage.getItem(PROOF) ?? "" };
  const response = await fetch(url, { ...init, headers, cache: "no-store" }).catch(() => {
    throw new ApiError(0, "Berth cannot be reached. Check that berth serve is running.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => undefined);
  throw new ApiError(response.status, body?.error?.message ?? `The server answered ${response.status}. Try again.`);
}

export async function call<Answer>(method: string, url: string, body?: object): Promise<Answer> {
  return (await send(url, { method, body: body && JSON.stringify(body) })).json();
}
