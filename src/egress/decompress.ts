import { pipeline, type Readable, type Transform } from "node:stream";
import { constants, createBrotliDecompress, createUnzip } from "node:zlib";
import { headerValue, without } from "./headers.ts";
import type { IncomingResponse } from "./upstream.ts";

// Flushing at the end accepts an empty body, such as that of a response to HEAD.
const unzip = () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
const DECODERS = new Map<string, () => Transform>([
  ["gzip", unzip],
  ["x-gzip", unzip],
  ["deflate", unzip],
  ["br", () => createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })],
]);

/** Decodes the response's body. Returns undefined if its encoding is not supported. */
export function decompressed(incoming: IncomingResponse): IncomingResponse | undefined {
  if (!/^(chunked)?$/i.test(headerValue(incoming.headers, "transfer-encoding") ?? "")) return undefined;
  const encoding = headerValue(incoming.headers, "content-encoding")?.toLowerCase();
  if (!encoding || encoding === "identity") return incoming;
  const decoder = DECODERS.get(encoding)?.();
  if (!decoder) return undefined;
  const headers = without(incoming.headers, ["content-encoding", "content-length"]);
  return { ...incoming, headers, body: through(incoming.body, decoder) };
}

/** A failure on either side ends both, and reaches whoever reads the result. */
export function through(source: Readable, transform: Transform): Readable {
  return pipeline(source, transform, () => {});
}
