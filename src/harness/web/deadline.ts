import { BerthError, messageOf } from "../../protocol/errors.ts";

/** Runs a request under a time limit. Its errors name their cause, which fetch hides behind "fetch failed". */
export async function withDeadline<Result>(
  seconds: number,
  signal: AbortSignal,
  request: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), seconds * 1000);
  try {
    return await request(AbortSignal.any([signal, deadline.signal]));
  } catch (error) {
    signal.throwIfAborted();
    if (deadline.signal.aborted) throw new Error(`No full answer came within ${seconds} seconds.`);
    const cause = error instanceof TypeError ? (error.cause ?? error) : error;
    if (cause instanceof BerthError) throw cause;
    // A refusal from each of a host's addresses has a code and no message.
    throw new Error(`The request failed: ${messageOf(cause) || (cause as NodeJS.ErrnoException).code}`);
  } finally {
    clearTimeout(timer);
  }
}
