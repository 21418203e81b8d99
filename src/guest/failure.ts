import type { Failure } from "./messages.ts";

const MAX_MESSAGE_LENGTH = 2000;

export function errno(code: string, message: string): Error {
  return Object.assign(new Error(message), { code });
}

/** Node's and tar's own codes are for arguments or archives that they refuse, which is `EINVAL`. */
export function failureOf(error: unknown): Failure {
  const { code = "EIO", message = String(error) } = error as Partial<Failure>;
  return { code: /^E[A-Z0-9]+$/.test(code) ? code : "EINVAL", message: message.slice(0, MAX_MESSAGE_LENGTH) };
}
