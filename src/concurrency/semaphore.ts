import { addAbortListener } from "node:events";
import { Semaphore as Permits } from "async-mutex";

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
    let listener: Disposable | undefined;
    this.waiting++;
    try {
      await new Promise((resolve, reject) => {
        listener = signal && addAbortListener(signal, () => reject(signal.reason));
        void acquired.then(resolve);
      });
    } catch (error) {
      void acquired.then(() => this.release());
      throw error;
    } finally {
      listener?.[Symbol.dispose]();
      this.waiting--;
    }
  }

  release(): void {
    this.permits.release();
  }
}
