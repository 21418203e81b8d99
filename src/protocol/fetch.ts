/** The part of `fetch` that Berth's own requests need. Parts are handed one that is guarded. */
export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;
