import { Readable, Transform } from "node:stream";
import { buffer } from "node:stream/consumers";
import { BlockedError } from "./errors.ts";
import { type Header, headerValue, without } from "./headers.ts";
import { startOfPartialMatch } from "./masker.ts";
import { readFor } from "./rule-headers.ts";
import { matchesHost } from "./rules.ts";
import { type InjectionLocation, placeholderOf, type ReadSecret, type Secret } from "./secrets.ts";
import type { OutgoingRequest } from "./upstream.ts";

type Place = InjectionLocation | "path";
type PlaceholderSecret = Extract<Secret, { kind: "placeholder" }>;

/** A body up to this size is buffered, so that it keeps a Content-Length and is blocked before any is sent. */
const MAX_BUFFERED_BODY = 1024 * 1024;

/** Swaps an environment's placeholders for their secrets, in one request to one host. */
export class Placeholders {
  swapped = false;

  private constructor(
    private readonly host: string,
    /** Maps a credential's id to its secret, or to the reason why this host may not have it. */
    private readonly entries: Map<string, PlaceholderSecret | BlockedError>,
  ) {}

  static async read(ids: string[], host: string, secure: boolean, readSecret: ReadSecret): Promise<Placeholders> {
    const entryOf = async (id: string) => {
      const secret = await readFor(host, id, readSecret);
      if (secret.kind !== "placeholder" || !secret.trustedDomains.some((pattern) => matchesHost(pattern, host))) {
        const fix = "To send it there, add the host to the credential's trusted_domains.";
        throw new BlockedError(host, `credential ${id} does not trust this host`, fix);
      }
      if (secure) return secret;
      throw new BlockedError(host, `credential ${id} is sent only over HTTPS on port 443`, "Use an https:// URL.");
    };
    const entries = ids.map(async (id) => [id, await entryOf(id).catch((blocked: BlockedError) => blocked)] as const);
    return new Placeholders(host, new Map(await Promise.all(entries)));
  }

  get trusted(): PlaceholderSecret[] {
    return [...this.entries.values()].flatMap((entry) => (entry instanceof BlockedError ? [] : [entry]));
  }

  async swapIn(outgoing: OutgoingRequest): Promise<OutgoingRequest> {
    if (this.entries.size === 0) return outgoing;
    const [pathname = "", ...query] = outgoing.path.split("?");
    const path = [this.swap(pathname, "path"), ...query.map((part) => this.swap(part, "query", encodeURIComponent))];
    const headers = outgoing.headers.map(([name, value]): Header => [name, this.swapInHeader(value)]);
    return this.swapInBody({ ...outgoing, path: path.join("?"), headers });
  }

  /** `curl -u` and git wrap the placeholder in base64. */
  private swapInHeader(value: string): string {
    const login = Buffer.from(/^basic +(\S+)$/i.exec(value)?.[1] ?? "", "base64").toString("latin1");
    const swapped = this.swap(login, "header");
    return swapped === login
      ? this.swap(value, "header")
      : `Basic ${Buffer.from(swapped, "latin1").toString("base64")}`;
  }

  private async swapInBody(outgoing: OutgoingRequest): Promise<OutgoingRequest> {
    const { body, headers } = outgoing;
    if (!body) return outgoing;
    const encode = encoderFor(headerValue(headers, "content-type") ?? "");
    const swap = (data: Buffer) => Buffer.from(this.swap(data.toString("latin1"), "body", encode), "latin1");
    if (!(body instanceof Readable)) return { ...outgoing, body: swap(body) };
    if (Number(headerValue(headers, "content-length")) <= MAX_BUFFERED_BODY) {
      return { ...outgoing, body: swap(await buffer(body)) };
    }
    const mayGrow = this.trusted.some(({ locations }) => locations.includes("body"));
    const needles = [...this.entries.keys()].map((id) => Buffer.from(placeholderOf(id)));
    const stream = swapping(needles, swap);
    // A pipeline would disconnect the client before it is told that the request was blocked.
    body.on("error", (error) => stream.destroy(error)).pipe(stream);
    return { ...outgoing, headers: mayGrow ? without(headers, ["content-length"]) : headers, body: stream };
  }

  /** `text` holds one character for each byte. */
  private swap(text: string, place: Place, encode = (value: string) => value): string {
    return text.replace(/__GEMINI_CRED_([A-Za-z0-9-]{1,63})__/g, (placeholder, id: string) => {
      const entry = this.entries.get(id);
      if (!entry) return placeholder;
      if (entry instanceof BlockedError) throw entry;
      if (place === "path" || !entry.locations.includes(place)) {
        const fix = `Its injection_location allows: ${entry.locations.join(", ")}.`;
        throw new BlockedError(this.host, `credential ${id} may not be sent in the ${place}`, fix);
      }
      this.swapped = true;
      return Buffer.from(encode(entry.value)).toString("latin1");
    });
  }
}

function encoderFor(contentType: string): (value: string) => string {
  if (/x-www-form-urlencoded/i.test(contentType)) return encodeURIComponent;
  return /json/i.test(contentType) ? (value) => JSON.stringify(value).slice(1, -1) : (value) => value;
}

/** Holds back partial matches, so that `swap` never sees half of a placeholder. */
function swapping(needles: Buffer[], swap: (data: Buffer) => Buffer): Transform {
  let held: Buffer = Buffer.alloc(0);
  return new Transform({
    transform(chunk, _encoding, done) {
      const data = Buffer.concat([held, chunk]);
      const ends = needles.map((needle) => (data.includes(needle) ? data.lastIndexOf(needle) + needle.length : 0));
      const afterLast = Math.max(...ends);
      const safe = afterLast + startOfPartialMatch(data.subarray(afterLast), needles);
      held = data.subarray(safe);
      try {
        this.push(afterLast > 0 ? swap(data.subarray(0, safe)) : data.subarray(0, safe));
      } catch (blocked) {
        return done(blocked as BlockedError);
      }
      done();
    },
    flush: (done) => done(null, held),
  }).on("error", () => {});
}
