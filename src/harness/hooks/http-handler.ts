import type { Handler } from "../../bundle/hooks/policy.ts";
import { messageOf } from "../../protocol/errors.ts";
import { type Fetch, readText } from "../../protocol/fetch.ts";
import { denialIn, type HookRequest, MAX_ANSWER_BYTES, parseVerdict, type Verdict } from "./verdict.ts";

/** Posts the payload from outside the sandbox. Throws if the answer is no verdict. */
export async function runHttpHandler(
  { url, headers, timeoutSeconds }: Extract<Handler, { type: "http" }>,
  { phase, payload, input }: HookRequest,
  fetch: Fetch,
  signal: AbortSignal,
): Promise<Verdict> {
  const timeout = AbortSignal.timeout(Math.ceil(timeoutSeconds * 1000));
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: payload,
      // A redirect to a login page would end in a 200 with no verdict, which allows.
      redirect: "manual",
      signal: AbortSignal.any([signal, timeout]),
    });
    if (response.ok && phase === "pre") return parseVerdict(await readText(response, MAX_ANSWER_BYTES), input);
    if (phase === "post") await response.body?.cancel();
    if (response.ok) return { decision: "allow" };
    const denied = phase === "pre" && denialIn(await readText(response, MAX_ANSWER_BYTES).catch(() => ""));
    if (denied) return denied;
    throw new Error(`it answered with HTTP ${response.status}`);
  } catch (error) {
    if (timeout.aborted) throw new Error(`it timed out after ${timeoutSeconds} s`);
    throw error instanceof TypeError && error.cause ? new Error(messageOf(error.cause)) : error;
  }
}
