import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../protocol/errors.ts";

const PAUSE_MS = 150;

/** After a lost connection, a write may or may not have been stored. */
export function isConnectionLost(error: unknown): boolean {
  return error instanceof BerthError && error.code === "service_unavailable";
}

/** Retries an idempotent write once, so that it survives a restart of the database. */
export function retryIfDisconnected<T>(write: () => Promise<T>): Promise<T> {
  return write().catch((error) => (isConnectionLost(error) ? sleep(PAUSE_MS).then(write) : Promise.reject(error)));
}
