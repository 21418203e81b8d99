import type { Readable } from "node:stream";

/** Bytes that never change once stored. A key is names of letters, digits and `_.:@+-`, joined by `/`. */
export interface BlobStore {
  /** Stores all of it or, if the content fails, nothing. Its size is not known beforehand, and may be zero. */
  put(key: string, content: Readable): Promise<void>;
  /** Nothing if there is no such blob. */
  get(key: string): Promise<Readable | undefined>;
  /** Every blob below a folder, at any depth. `folder` ends in `/`. It sees every `put` that has resolved. */
  list(folder: string): AsyncIterable<{ key: string; modifiedMs: number }>;
  /** Does nothing if there is no such blob. */
  delete(key: string): Promise<void>;
}
