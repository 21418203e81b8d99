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
