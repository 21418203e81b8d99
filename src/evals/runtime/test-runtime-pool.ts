import type { AgentFolder } from "../../bundle/agent-folder.ts";
import { Semaphore } from "../../concurrency/semaphore.ts";
import type { Settings } from "../../settings/settings.ts";
import { TestRuntime } from "./test-runtime.ts";

/** Holds up to `count` runtimes, and opens each when it is first needed. */
export class TestRuntimePool {
  private readonly free: TestRuntime[] = [];
  private readonly permits: Semaphore;

  constructor(
    private readonly agent: AgentFolder,
    private readonly settings: Settings,
    private readonly count: number,
  ) {
    this.permits = new Semaphore(count);
  }

  async use<Result>(work: (runtime: TestRuntime) => Promise<Result>): Promise<Result> {
    await this.permits.acquire();
    try {
      const runtime = this.free.pop() ?? (await TestRuntime.open(this.agent, this.settings));
      return await work(runtime).finally(() => this.free.push(runtime));
    } finally {
      this.permits.release();
    }
  }

  /** Waits for the work under way. */
  async close(): Promise<void> {
    for (let taken = 0; taken < this.count; taken++) await this.permits.acquire();
    await Promise.all(this.free.splice(0).map((runtime) => runtime.close()));
  }
}
