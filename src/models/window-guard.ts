import * as z from "zod";
import { tooLongFix } from "./failure.ts";
import { CONTEXT_TOO_LONG, ModelError } from "./model.ts";
import type { Endpoint } from "./providers.ts";
import type { ServedWindow, Trial } from "./served-window.ts";

type Fetch = typeof globalThis.fetch;

/** Compaction keeps most requests under this share of the window, so they need no trial. */
const NEAR = 0.75;

/** The fields of Ollama and of chat completions. */
const TrialCount = z.union([
  z.object({ prompt_eval_count: z.int() }).transform((answer) => answer.prompt_eval_count),
  z.object({ usage: z.object({ prompt_tokens: z.int() }) }).transform(({ usage }) => usage.prompt_tokens),
]);

/** Keeps a server from cutting one request in silence. Wherever the server can count, it decides what fits. */
export class WindowGuard {
  constructor(
    private readonly endpoint: Endpoint,
    private readonly served: ServedWindow | undefined,
    /** The request's tokens: the estimate, until a trial has counted them. */
    public input: number,
  ) {}

  /** What the request leaves for a reply, before the server would begin to forget the prompt. */
  get room(): number {
    return this.served?.trial ? this.served.tokens - this.input : Number.POSITIVE_INFINITY;
  }

  /** Throws if the request looks too long, and the server cannot be asked. */
  check(): void {
    if (!this.served?.passesEveryTrial || this.room > 0) return;
    const { provider, modelId } = this.endpoint;
    throw new ModelError(
      CONTEXT_TOO_LONG,
      `A request of about ${this.input} tokens may not fit the window of ${this.served.tokens} that ${provider}/${modelId} ` +
        `is served with, and only Ollama 0.13 or newer can tell. ${tooLongFix(this.endpoint)}`,
    );
  }

  around(fetch: Fetch): Fetch {
    const { served, endpoint } = this;
    if (served?.isOpenRouter || /\bopenrouter\b/.test(endpoint.url)) return withoutCompression(fetch);
    const trial = served?.trial;
    if (!trial) return fetch;
    return async (url, init) => {
      const isDoubtful = this.input >= served.tokens * NEAR || trial.mostTokens(String(init?.body)) >= served.tokens;
      return (isDoubtful && (await this.refusal(fetch, trial, String(url), init))) || fetch(url, init);
    };
  }

  private async refusal(fetch: Fetch, trial: Trial, url: string, init?: RequestInit): Promise<Response | undefined> {
    const body = JSON.stringify(trial.request(JSON.parse(String(init?.body))));
    const answer = await fetch(new URL(trial.path, url).href, { ...init, body });
    if (answer.ok) {
      // A server that takes the request but gives no count has still shown the estimate to be wrong.
      const counted = TrialCount.safeParse(await answer.json().catch(() => undefined)).data;
      this.input = counted ?? (this.room > 0 ? this.input : 0);
      return undefined;
    }
    const text = await answer.text();
    if (/context (length|size)|\bn_ctx\b/.test(text)) return new Response(text, { status: 400 });
    // The trial itself failed. A request that looks too long must not go unchecked.
    return this.room > 0 ? undefined : new Response(text, { status: answer.status });
  }
}

/** OpenRouter drops the middle of a long prompt for small models, and for every model if the account says so. */
function withoutCompression(fetch: Fetch): Fetch {
  const plugins = [{ id: "context-compression", enabled: false }];
  return (url, init) => fetch(url, { ...init, body: JSON.stringify({ ...JSON.parse(String(init?.body)), plugins }) });
}
