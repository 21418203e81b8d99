const POLL_MS = 250;
/** Most jobs only wait, some for a host that never answers, and those must not crowd out the rest. */
export const MAX_ACTIVE = 256;

/** A job survives the death of this process. Each is handled at least once, by one server at a time. */
export abstract class Jobs {
  private readonly timers: NodeJS.Timeout[] = [];
  private readonly pending = new Set<Promise<unknown>>();

  constructor(protected readonly onError: (error: unknown) => void) {}

  /** Does nothing while a job of this queue with the same key is waiting or being handled. `data` holds no secret. */
  abstract send(queue: string, key: string, data: object): Promise<void>;

  /** A handler that throws is tried again a little later. One that wants its own backoff sends a job with a new key. */
  abstract work<Data>(queue: string, handle: (data: Data) => Promise<void>): void;

  /** Takes no more jobs, and waits for the active ones. */
  async stop(): Promise<void> {
    for (const timer of this.timers.splice(0)) clearInterval(timer);
    while (this.pending.size > 0) await Promise.all(this.pending);
  }

  close(): Promise<void> {
    return this.stop();
  }

  protected poll(fetchDue: () => Promise<void>): void {
    this.timers.push(setInterval(() => this.track(fetchDue()), POLL_MS));
  }

  protected track(work: Promise<unknown>): void {
    const tracked: Promise<unknown> = work.catch(this.onError).finally(() => this.pending.delete(tracked));
    this.pending.add(tracked);
  }
}
