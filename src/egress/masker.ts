import { Transform } from "node:stream";

/** Shorter text turns up by chance, and masking it would corrupt downloads. */
const MIN_MASKED_LENGTH = 6;
const EMPTY: Buffer = Buffer.alloc(0);

/** Returns the byte strings to mask: each secret as it is, and as servers usually encode it. */
export function variantsOf(secrets: Iterable<string>): Buffer[] {
  // Servers trim a header's value, and read its bytes as Latin-1.
  const asRead = (secret: string) => [secret, secret.trim(), Buffer.from(secret.trim()).toString("latin1")];
  const long = [...new Set([...secrets].flatMap(asRead))].filter((secret) => secret.length >= MIN_MASKED_LENGTH);
  return [...new Set(long.flatMap(encodings))].map((variant) => Buffer.from(variant));
}

/** Overwrites each byte of a secret with an asterisk, in data that arrives in chunks. */
export class Masker {
  private held = EMPTY;
  private heldMasked = EMPTY;

  constructor(private readonly variants: Buffer[]) {}

  /** Holds back only a suffix that could start a secret, so that event streams are not delayed. */
  push(chunk: Buffer): Buffer {
    const data = this.held.length > 0 ? Buffer.concat([this.held, chunk]) : chunk;
    let masked = this.held.equals(this.heldMasked) ? data : Buffer.concat([this.heldMasked, chunk]);
    for (const variant of this.variants) {
      for (let at = data.indexOf(variant); at >= 0; at = data.indexOf(variant, at + 1)) {
        if (masked === data) masked = Buffer.from(data);
        masked.fill("*", at, at + variant.length);
      }
    }
    const safe = startOfPartialMatch(data, this.variants);
    this.held = data.subarray(safe);
    this.heldMasked = masked.subarray(safe);
    return masked.subarray(0, safe);
  }

  end(chunk = EMPTY): Buffer {
    const rest = Buffer.concat([this.push(chunk), this.heldMasked]);
    this.held = this.heldMasked = EMPTY;
    return rest;
  }

  stream(): Transform {
    return new Transform({
      transform: (chunk, _encoding, done) => done(null, this.push(chunk)),
      flush: (done) => done(null, this.end()),
    });
  }
}

/** Finds the longest suffix of `data` that begins one of `needles`. Returns its offset, or `data.length`. */
export function startOfPartialMatch(data: Buffer, needles: Buffer[]): number {
  let start = data.length;
  for (const needle of needles) {
    const first = needle.readUInt8(0);
    let at = data.indexOf(first, Math.max(0, data.length - needle.length + 1));
    for (; at >= 0 && at < start; at = data.indexOf(first, at + 1)) {
      if (needle.compare(data, at, data.length, 0, data.length - at) === 0) start = at;
    }
  }
  return start;
}

function encodings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const percent = encodeURIComponent(bytes.toString());
  const json = JSON.stringify(secret).slice(1, -1);
  const hex = bytes.toString("hex");
  const html = secret.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return [
    secret,
    percent,
    percent.replace(/%../g, (code) => code.toLowerCase()),
    percent.replaceAll("%2F", "/"),
    new URLSearchParams({ "": secret }).toString().slice(1),
    json,
    json.replaceAll("/", "\\/"),
    json.replace(/[<>&]/g, unicodeEscape),
    json.replace(/[<>&=']/g, unicodeEscape),
    json.replace(/[^ -~]/g, unicodeEscape),
    ...["'", "&#39;", "&#x27;"].map((apostrophe) => html.replaceAll('"', "&quot;").replaceAll("'", apostrophe)),
    html.replaceAll('"', "&#34;").replaceAll("'", "&#39;"),
    hex,
    hex.toUpperCase(),
    ...[0, 1, 2].flatMap((offset) => base64At(bytes, offset)),
  ];
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Returns the base64 characters that depend on `bytes` alone, when `offset` other bytes of a group come first. */
function base64At(bytes: Buffer, offset: number): string[] {
  const shifted = Buffer.concat([Buffer.alloc(offset), bytes]);
  const [start, end] = [Math.ceil((offset * 4) / 3), Math.floor((shifted.length * 4) / 3)];
  return [shifted.toString("base64").slice(start, end), shifted.toString("base64url").slice(start, end)];
}
