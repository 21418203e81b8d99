import type { LanguageModelV3FinishReason } from "@ai-sdk/provider";
import { CONTEXT_TOO_LONG } from "./model.ts";
import { type Endpoint, URL_VARIABLES } from "./providers.ts";

/** Why one attempt failed, and whether another is worth making. */
export interface Failure {
  code: string;
  /** Safe to show: it never holds the key. */
  reason: string;
  fix: string;
  /** In all, the first included. */
  attempts: number;
  status?: number;
  retryAfterMs?: number;
  /** The provider turned the request down or never got it, so it bills nothing unless it had begun to reply. */
  isUnread?: boolean;
}

export const ATTEMPTS = { final: 1, doubtful: 3, passing: 6 };
const TRY_LATER = "Try again later, or choose another model.";
/** The last two are LM Studio's, and Ollama's once it has cut the user's message out of a prompt. */
const TOO_LONG =
  /(prompt|input) is too long|context[ _](length|window|size|limit)|input token count.*exceeds|maximum prompt length|reduce the length of the messages|request_too_large|payload size exceeds|exceeded model token limit|input tokens exceed|>= n_ctx|no user query found in messages/i;
const DROPPED = /ECONNRESET|EPIPE|UND_ERR_SOCKET/;
const SILENT = /UND_ERR_(HEADERS|BODY)_TIMEOUT/;
/** Finish reasons that the SDK packages do not know. Other unknown ones, such as `eos`, end a whole reply. */
const BROKEN_OFF = /^(|OTHER|error|abort|aborted|insufficient_system_resource)$/;

/** The fields that errors from the SDK packages, undici and the providers' streams have between them. */
interface Thrown {
  message?: string;
  type?: string;
  code?: string | number;
  statusCode?: number;
  responseBody?: string;
  responseHeaders?: Record<string, string>;
  /** An event that the SDK package could not read, such as one whose error is a bare string. */
  value?: unknown;
  cause?: Thrown;
}

export function failureOfError(error: unknown, endpoint: Endpoint): Failure {
  const thrown: Thrown = typeof error === "object" && error !== null ? error : { message: String(error) };
  const status = [thrown.statusCode, Number(thrown.code)].find((code = 0) => code >= 300 && code < 600);
  let root = thrown;
  while (root.cause) root = root.cause;
  const said = withoutKey(
    messageIn(thrown.responseBody ?? JSON.stringify(thrown.value)) ||
      root.message ||
      thrown.message ||
      String(root.code),
    endpoint.key,
  );
  const clues = `${said} ${thrown.type ?? ""} ${root.code ?? ""} ${thrown.responseBody?.slice(0, 4000) ?? ""}`;
  const [code, attempts, fix] = diagnose(status, clues, endpoint);
  const reason = `${status ? `HTTP ${status}: ` : ""}${said}`;
  const isUnread =
    status !== undefined || ![DROPPED, SILENT, /ended without a finish/].some((sign) => sign.test(clues));
  return { code, reason, fix, attempts, status, isUnread, retryAfterMs: retryAfterMs(thrown) ?? delayIn(said) };
}

function diagnose(status: number | undefined, clues: string, endpoint: Endpoint): [string, number, string] {
  const { provider, modelId, url, keyVariable = "the server's access settings" } = endpoint;
  const address = `${url} (${URL_VARIABLES[provider]})`;
  if (status === 402 || /credit balance/i.test(clues)) {
    return ["payment_required", ATTEMPTS.final, `Add credit to the account behind ${keyVariable}.`];
  }
  if (/insufficient_quota|API usage limits/.test(clues) || (status === 429 && /PerDay/.test(clues))) {
    return [
      "quota_exceeded",
      ATTEMPTS.final,
      `Raise the quota of the account behind ${keyVariable}, or wait for it to renew.`,
    ];
  }
  // No wait helps a request that is larger than a whole minute's allowance, but compaction does.
  if (/Request too large for .* tokens per min/.test(clues)) {
    return [CONTEXT_TOO_LONG, ATTEMPTS.final, "Start a new conversation, or raise the account's rate limit."];
  }
  if (status === 429 || /rate_limit/.test(clues)) {
    return [
      "rate_limit_exceeded",
      ATTEMPTS.passing,
      "Wait, run fewer agents at once, or raise the account's rate limit.",
    ];
  }
  if (status === 413 || TOO_LONG.test(clues)) return [CONTEXT_TOO_LONG, ATTEMPTS.final, tooLongFix(endpoint)];
  // Google answers a bad key with a 400.
  if (status === 401 || /API_KEY_INVALID|API key not valid|header value|ByteString/.test(clues)) {
    return ["authentication", ATTEMPTS.final, `Check ${keyVariable}.`];
  }
  if (status === 403) return ["permission_denied", ATTEMPTS.final, `Check that ${keyVariable} may use this model.`];
  if (status === 404) {
    const pull = provider === "ollama" ? ` To download it, run: ollama pull ${modelId}` : "";
    const chat = provider === "openai" ? " For a server with only chat completions, use compatible/MODEL." : "";
    return ["model_not_found", ATTEMPTS.final, `Check the model's name and the address ${address}.${pull}${chat}`];
  }
  if (status && status < 400)
    return ["failed_precondition", ATTEMPTS.final, `Give the final address in place of ${address}.`];
  if (/content_filter|content_policy|invalid_prompt/.test(clues))
    return ["content_blocked", ATTEMPTS.final, "Reword the task."];
  // llama.cpp reports what a model cannot do as a 500.
  if (
    (status && status < 500 && status !== 408 && status !== 409) ||
    /not supported|invalid_request_error|--jinja/.test(clues)
  ) {
    return ["invalid_request", ATTEMPTS.final, "Check that the model takes tools, and images if any were sent."];
  }
  if (SILENT.test(clues)) return ["deadline_exceeded", ATTEMPTS.doubtful, TRY_LATER];
  if (status || /overloaded|api_error|server_error/i.test(clues))
    return ["service_unavailable", ATTEMPTS.passing, TRY_LATER];
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(clues)) {
    return [
      "failed_precondition",
      ATTEMPTS.final,
      "If a private authority signed it, name its file in NODE_EXTRA_CA_CERTS.",
    ];
  }
  const attempts = DROPPED.test(clues) || /EAI_AGAIN/.test(clues) ? ATTEMPTS.passing : ATTEMPTS.doubtful;
  return [
    "service_unavailable",
    attempts,
    `Check that the model is served at ${address} and can be reached from here.`,
  ];
}

export function tooLongFix({ provider }: Endpoint): string {
  return provider === "ollama"
    ? "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 32768, or shorten the task."
    : "Start a new conversation, or use a model with a larger context window.";
}

/** Whether the failure lies in what the model wrote or would not write, and not in the service. */
export function isAboutReply({ code }: Failure, hasFinished: boolean): boolean {
  return code === "content_blocked" || (hasFinished && code !== "service_unavailable");
}

/** For a stream that ended without an error, but may have no reply to use. */
export function failureOfFinish(
  finish: LanguageModelV3FinishReason | undefined,
  isEmpty: boolean,
): Failure | undefined {
  const raw = finish?.raw ?? "";
  const again = { fix: "Try again, reword the task, or choose another model.", attempts: ATTEMPTS.doubtful };
  if (finish?.unified === "content-filter" || /^(LANGUAGE|IMAGE_\w+)$/.test(raw)) {
    // Google's reasons are the API's error codes, in upper case.
    const code = /^[A-Z_]+$/.test(raw) && raw !== "OTHER" ? raw.toLowerCase() : "content_blocked";
    const reason = `the provider blocked the reply (${raw || "refusal"})`;
    return { code, reason, fix: "Reword the task, or choose another model.", attempts: ATTEMPTS.final };
  }
  if (/^(MALFORMED_\w+|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS|MISSING_THOUGHT_SIGNATURE)$/.test(raw)) {
    return { ...again, code: raw.toLowerCase(), reason: `the reply could not be used (${raw})` };
  }
  if (!finish || finish.unified === "error" || (finish.unified === "other" && BROKEN_OFF.test(raw))) {
    return { ...again, code: "service_unavailable", reason: "the stream ended before the reply was complete" };
  }
  if (isEmpty && finish.unified !== "length") {
    return {
      ...again,
      code: "empty_reply",
      reason: `the reply had no text and no tool call (${raw || finish.unified})`,
    };
  }
  return undefined;
}

function messageIn(body: string | undefined): string | undefined {
  try {
    const [parsed] = [JSON.parse(body ?? "")].flat();
    // OpenRouter says only "Provider returned error", and passes the provider's own answer on beside that.
    const passedOn = parsed.error?.metadata?.raw;
    const inner = typeof passedOn === "string" ? messageIn(passedOn) : undefined;
    return [inner, parsed.error?.message, parsed.error, parsed.message, parsed.detail].find(
      (text) => typeof text === "string",
    );
  } catch {
    return body?.trimStart().startsWith("<") ? undefined : body;
  }
}

/** Servers echo a bad key, whole or with its middle starred out. */
function withoutKey(text: string, key: string | undefined): string {
  // A placeholder such as "x" is also a part of ordinary words.
  const hidden = key && key.length > 3 ? text.replaceAll(key, "[key]") : text;
  const words = hidden.slice(0, 600).trim().split(/\s+/);
  return words.map((word) => (word === key || word.includes("***") ? "[key]" : word)).join(" ");
}

function retryAfterMs({ responseHeaders = {}, responseBody = "" }: Thrown): number | undefined {
  const after = responseHeaders["retry-after"];
  // Google puts the delay in the body.
  const inBody = /"retryDelay":\s*"([\d.]+)s"/.exec(responseBody)?.[1];
  const delays = [
    Number(responseHeaders["retry-after-ms"]),
    Number(after) * 1000,
    Date.parse(after ?? "") - Date.now(),
    Number(inBody) * 1000,
  ];
  return delays.find((delay) => delay >= 0);
}

/** Inside a stream there is no header, and OpenAI names the wait only in words, as `250ms` or `1m3.5s`. */
function delayIn(message: string): number | undefined {
  const [, hours = 0, minutes = 0, amount, unit] =
    /try again in (?:(\d+)h)?(?:(\d+)m)?([\d.]+)(m?s)\b/.exec(message) ?? [];
  return (Number(hours) * 60 + Number(minutes)) * 60_000 + Number(amount) * (unit === "s" ? 1000 : 1) || undefined;
}
