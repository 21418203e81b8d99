import { Semaphore as Permits } from "async-mutex";
import { unlessAborted } from "./unless-aborted.ts";

/** Hands out a fixed number of permits, first come, first served. Unlike the library's, a wait can be given up. */
export class Semaphore {
  waiting = 0;
  private readonly permits: Permits;

  constructor(count: number) {
    this.permits = new Permits(count);
  }

  get isFree(): boolean {
    return !this.permits.isLocked();
  }

  /** Takes a free permit, or a place in the queue, before it returns. */
  async acquire(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    const { isFree } = this;
    const acquired = this.permits.acquire();
    if (isFree) return;
    this.waiting++;
    try {
      await (signal ? unlessAborted(acquired, signal) : acquired);
    } catch (error) {
      void acquired.then(() => this.release());
      throw error;
    } finally {
      this.waiting--;
    }
  }

  release(): void {
    this.permits.release();
  }
}
