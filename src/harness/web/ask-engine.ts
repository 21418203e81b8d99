import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { messageOf } from "../../protocol/errors.ts";
import { type Fetch, readBody } from "../../protocol/fetch.ts";
import { tryParseJson } from "../../protocol/json.ts";
import { withDeadline } from "./deadline.ts";

export const TIMEOUT_SECONDS = 60;
export const MAX_REPLY_BYTES = 4 * 2 ** 20;
const MAX_REASON_LENGTH = 300;
const RETRIED_STATUSES = [429, 503];
/** Brave's smallest plan takes one query a second. */
const RETRY_DELAY_MS = 1100;

/** Google's reason is in `message`, Brave's in `detail`, and SearXNG's is the string itself. */
const refusal = z.object({
  error: z.union([
    z.string(),
    z.object({ message: z.string() }).transform(({ message }) => message),
    z.object({ detail: z.string() }).transform(({ detail }) => detail),
  ]),
});

export interface EngineOptions {
  key: string;
  fetch: Fetch;
  /** This is the host, without the API's own path. */
  url?: string;
}

export interface Engine<Reply> {
  name: string;
  fetch: Fetch;
  reply: z.ZodType<Reply>;
  /** The key is masked in every error. */
  key?: string;
  /** Says what the operator can do about a status. */
  advice?: Record<number, string>;
  /** Sees each answer before it is judged. */
  onAnswer?(answer: { ok: boolean; json: unknown; size: number }): Promise<unknown>;
}

/** Sends one JSON request to a search engine, and repeats it once if the engine is busy. */
export async function askEngine<Reply>(
  engine: Engine<Reply>,
  url: string,
  init: RequestInit & { signal: AbortSignal },
): Promise<Reply> {
  const masked = (text: string): string => (engine.key?.trim() ? text.replaceAll(engine.key.trim(), "[key]") : text);
  const send = () =>
    withDeadline(TIMEOUT_SECONDS, init.signal, async (signal) => {
      // A redirect would take the key along, and SearXNG answers a query like `!!g cats` with one to another site.
      const response = await engine.fetch(url, { ...init, redirect: "manual", signal });
      const { bytes, cut } = await readBody(response, MAX_REPLY_BYTES);
      const json = tryParseJson(bytes.toString());
      await engine.onAnswer?.({ ok: response.ok, json, size: bytes.length });
      if (cut && response.ok) throw new Error("Its answer is over 4 MiB. Try a narrower query.");
      return { status: response.status, json };
    }).catch((error) => {
      throw new Error(`${engine.name} could not be asked. ${masked(messageOf(error))}`);
    });

  let { status, json } = await send();
  if (RETRIED_STATUSES.includes(status)) {
    await sleep(RETRY_DELAY_MS, undefined, { signal: init.signal });
    ({ status, json } = await send());
  }
  if (status !== 200) {
    const reason = masked(refusal.safeParse(json).data?.error ?? "").slice(0, MAX_REASON_LENGTH);
    throw new Error(
      [`${engine.name} answered HTTP ${status}.`, reason, engine.advice?.[status]].filter(Boolean).join(" "),
    );
  }
  const reply = engine.reply.safeParse(json);
  if (!reply.success)
    throw new Error(`The reply is not in ${engine.name}'s format. The operator should check its URL.`);
  return reply.data;
}

/** Keeps a path that the base has, as behind a reverse proxy. */
export function endpoint(base: string, path: string, query: Record<string, string> = {}): string {
  const url = new URL(base);
  url.pathname = url.pathname.replace(/\/*$/, "") + path;
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return url.href;
}
