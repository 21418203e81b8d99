/** Berth's own requests need only this much of `fetch`. Each part is handed one that is guarded. */
export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** Reads up to `limit` bytes, counted after decompression, and hangs up on the rest. */
export async function readBody({ body }: Request | Response, limit: number): Promise<{ bytes: Buffer; cut: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, limit)), cut: size > limit };
}

/** Reads a body from a server that is not trusted to keep it short. */
export async function readText(response: Response, maxBytes: number): Promise<string> {
  const { bytes, cut } = await readBody(response, maxBytes);
  if (cut) throw new Error(`The answer is longer than ${maxBytes} bytes.`);
  return new TextDecoder().decode(bytes);
}
