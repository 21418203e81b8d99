/** A job survives the death of this process. Each is handled at least once, by one server at a time. */
export interface Jobs {
  /** Does nothing while a job of this queue with the same key is waiting or being handled. `data` holds no secret. */
  send(queue: string, key: string, data: object, startAt?: number): Promise<void>;
  /** A handler that throws is tried again a little later. One that wants its own backoff sends a job with a new key. */
  work<Data>(queue: string, handle: (data: Data) => Promise<void>): void;
  /** Takes no more jobs, and waits for the active ones. */
  stop(): Promise<void>;
  close(): Promise<void>;
}
