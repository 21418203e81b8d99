import { BerthError, messageOf } from "../protocol/errors.ts";

/** The policy denied a request. `reason` goes into the run's events; the message adds the host and the fix. */
export class BlockedError extends BerthError {
  constructor(
    host: string,
    readonly reason: string,
    fix: string,
  ) {
    super("permission_denied", `Berth blocked ${host}: ${reason}. ${fix}`);
  }
}

/** The policy allowed the host, but it could not be reached. */
export function unreachable(host: string, cause: unknown): BerthError {
  if (cause instanceof BerthError) return cause;
  return new BerthError("failed_precondition", `Could not reach ${host}: ${messageOf(cause).trim()}`, { cause });
}
