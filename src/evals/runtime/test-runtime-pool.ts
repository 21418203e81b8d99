import { Semaphore } from "async-mutex";
import type { AgentFolder } from "../../bundle/agent-folder.ts";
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

  use<Result>(work: (runtime: TestRuntime) => Promise<Result>): Promise<Result> {
    return this.permits.runExclusive(async () => {
      const runtime = this.free.pop() ?? (await TestRuntime.open(this.agent, this.settings));
      return work(runtime).finally(() => this.free.push(runtime));
    });
  }

  /** Waits for the work under way. */
  async close(): Promise<void> {
    await this.permits.acquire(this.count);
    await Promise.all(this.free.splice(0).map((runtime) => runtime.close()));
  }
}
