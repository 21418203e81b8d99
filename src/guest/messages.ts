/**
 * What the host and the guest say to each other. A call is one HTTP/2 stream to `/OPERATION`. Its body is the request
 * as JSON, whose size is in a header, and then any upload. The answer is JSON, or a download.
 */

export const REQUEST_SIZE_HEADER = "request-size";
/** Ends every answer, so that one cut short never looks whole. It is `OK`, or a `Failure` as base64 JSON. */
export const OUTCOME_TRAILER = "outcome";
export const OK = "ok";

export const STREAM_WINDOW_BYTES = 1024 * 1024;
export const SESSION_WINDOW_BYTES = 16 * STREAM_WINDOW_BYTES;

export interface Requests {
  hello: Record<string, never>;
  /** The host keeps its side of the stream open, and ends it to cancel the command. */
  exec: { argv: string[]; stdin?: string; env?: Record<string, string>; timeoutMs: number; maxOutputBytes: number };
  stat: { path: string };
  read: { path: string; offset?: number; length?: number };
  write: { path: string; size: number };
  list: { path: string; recursive: boolean; limit: number };
  remove: { path: string; recursive: boolean };
  unpack: { folder: string };
  pack: { folder: string };
  snapshot: { folder: string };
}

export type Operation = keyof Requests;

export interface ExecAnswer {
  exitCode: number;
  timedOut: boolean;
  stdout: string;
  stderr: string;
}

export interface EntryAnswer {
  path: string;
  type: "file" | "directory" | "link" | "other";
  size: number;
  modifiedMs: number;
}

export interface Failure {
  /** An errno name. */
  code: string;
  message: string;
}
