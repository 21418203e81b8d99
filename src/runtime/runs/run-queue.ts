import { addAbortListener } from "node:events";

interface Waiter {
  environment: string;
  admit(): void;
}

/** Admits runs in order, up to a cap. One that waits for a busy environment takes no slot and blocks nobody. */
export class RunQueue {
  private readonly busy = new Set<string>();
  private readonly waiters = new Set<Waiter>();

  constructor(private readonly cap: number) {}

  isFree(environment: string): boolean {
    return this.busy.size < this.cap && !this.busy.has(environment);
  }

  /** Resolves with the function that gives the slot back. */
  enter(environment: string, signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const listener = addAbortListener(signal, () => {
        this.waiters.delete(waiter);
        reject(signal.reason);
      });
      const waiter = {
        environment,
        admit: (): void => {
          listener[Symbol.dispose]();
          this.waiters.delete(waiter);
          this.busy.add(environment);
          resolve(() => this.leave(environment));
        },
      };
      if (this.isFree(environment)) waiter.admit();
      else this.waiters.add(waiter);
    });
  }

  private leave(environment: string): void {
    this.busy.delete(environment);
    for (const waiter of this.waiters) {
      if (this.isFree(waiter.environment)) waiter.admit();
    }
  }
}
