import { Readable } from "node:stream";
import { decompressed, through } from "./decompress.ts";
import { unreachable } from "./errors.ts";
import { type Header, overriding, without } from "./headers.ts";
import { maskFrames } from "./mask-frames.ts";
import { Masker } from "./masker.ts";
import type { IncomingResponse } from "./upstream.ts";

/** Ranges would let a client read an echoed secret a few bytes at a time, and compression could hide one. */
export function withoutRangesOrCompression(headers: Header[]): Header[] {
  // Some APIs page with a Range in other units, which cuts no value in two.
  const ranges = headers.filter(([name, value]) => /^(request-)?range$/i.test(name) && /bytes/i.test(value));
  const whole = without(headers, [...ranges.map(([name]) => name.toLowerCase()), "sec-websocket-extensions"]);
  return overriding(whole, [["Accept-Encoding", "identity"]]);
}

export function maskResponse(incoming: IncomingResponse, host: string, variants: Buffer[]): IncomingResponse {
  const plain = decompressed(incoming);
  if (!plain) {
    incoming.body.destroy();
    throw unreachable(host, "it answered in an encoding that cannot be searched for secrets");
  }
  const mask = (text: string) => new Masker(variants).end(Buffer.from(text, "latin1")).toString("latin1");
  return {
    ...plain,
    statusText: mask(plain.statusText),
    headers: without(plain.headers, ["accept-ranges"]).map(([name, value]) => [mask(name), mask(value)]),
    body: plain.socket
      ? Readable.from(maskFrames(plain.body, variants), { objectMode: false })
      : through(plain.body, new Masker(variants).stream()),
  };
}
