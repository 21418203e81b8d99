const HTTP_STATUS = {
  invalid_request: 400,
  failed_precondition: 400,
  authentication: 401,
  permission_denied: 403,
  not_found: 404,
  already_exists: 409,
  aborted: 409,
  payload_too_large: 413,
  quota_exceeded: 429,
  too_many_requests: 429,
  api_error: 500,
  service_unavailable: 503,
} as const;

export type ErrorCode = keyof typeof HTTP_STATUS;

export function isErrorCode(code: string): code is ErrorCode {
  return Object.hasOwn(HTTP_STATUS, code);
}

/** The user can act on this failure. Its message names the cause and the fix, and is safe to show. */
export class BerthError extends Error {
  override readonly name = "BerthError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  get status(): (typeof HTTP_STATUS)[ErrorCode] {
    return HTTP_STATUS[this.code];
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Says whether the error has one of these codes, be it the system's, a library's or Berth's own. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(Object(error).code);
}

/** Gives undefined for what is not found, when it is passed to `catch`. */
export function unlessMissing(error: unknown): undefined {
  if (!hasCode(error, "not_found")) throw error;
}

/** Gives undefined if `read` throws. It is for reads whose every failure means that there is nothing to be had. */
export function unlessThrown<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
