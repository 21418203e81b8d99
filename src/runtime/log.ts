/** The operator's log. A pino logger fits it. */
export interface Log {
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

/** A terminal needs no log, but an error that nothing else explains must not vanish. */
export const ERRORS_ONLY: Log = {
  info() {},
  warn() {},
  error: (fields, message) => console.error(message, fields),
};
