/** Hands out a fixed number of permits, first come, first served. */
export class Semaphore {
  private readonly queue = new Set<() => void>();

  constructor(private free: number) {}

  get waiting(): number {
    return this.queue.size;
  }

  get isFree(): boolean {
    return this.free > 0;
  }

  /** Takes a free permit, or a place in the queue, before it returns. */
  async acquire(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    if (this.free > 0) {
      this.free--;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      const giveUp = (): void => {
        this.queue.delete(admit);
        reject(signal?.reason);
      };
      const admit = (): void => {
        this.queue.delete(admit);
        signal?.removeEventListener("abort", giveUp);
        resolve();
      };
      this.queue.add(admit);
      signal?.addEventListener("abort", giveUp, { once: true });
    });
  }

  release(): void {
    const [next] = this.queue;
    if (next) next();
    else this.free++;
  }
}
