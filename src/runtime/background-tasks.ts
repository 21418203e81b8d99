import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "./log.ts";

/** Repeats a server's periodic work. A task never overlaps itself, and runs again after a failure. */
export class BackgroundTasks {
  private readonly stopping = new AbortController();
  private readonly loops: Promise<void>[] = [];

  constructor(private readonly log: Log) {}

  every(milliseconds: number, name: string, task: () => Promise<unknown>): void {
    const { signal } = this.stopping;
    const loop = async (): Promise<void> => {
      while (!signal.aborted) {
        await task().catch((err) => this.log.error({ err }, `${name} failed`));
        await sleep(milliseconds, undefined, { signal }).catch(() => {});
      }
    };
    this.loops.push(loop());
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.loops);
  }
}
