/** Berth's own requests need only this much of `fetch`. Each part is handed one that is guarded. */
export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** Reads a body from a server that is not trusted to keep it short. */
export async function readText(response: Response, maxBytes: number): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw new Error(`The answer is longer than ${maxBytes} bytes.`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
