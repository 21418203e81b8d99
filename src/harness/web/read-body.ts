/** Reads up to `limit` bytes, counted after decompression, and hangs up on the rest. */
export async function readBody(response: Response, limit: number): Promise<{ bytes: Buffer; cut: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, limit)), cut: size > limit };
}
