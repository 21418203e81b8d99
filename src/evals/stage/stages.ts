import type { AgentFolder } from "../../bundle/agent-folder.ts";
import { Semaphore } from "../../sandbox/pool-semaphore.ts";
import type { Settings } from "../../settings/settings.ts";
import { Stage } from "./stage.ts";

/** Holds up to `count` runtimes, and opens each when it is first needed. */
export class Stages {
  private readonly free: Stage[] = [];
  private readonly permits: Semaphore;

  constructor(
    private readonly agent: AgentFolder,
    private readonly settings: Settings,
    private readonly count: number,
  ) {
    this.permits = new Semaphore(count);
  }

  async use<Result>(work: (stage: Stage) => Promise<Result>): Promise<Result> {
    await this.permits.acquire();
    try {
      const stage = this.free.pop() ?? (await Stage.open(this.agent, this.settings));
      return await work(stage).finally(() => this.free.push(stage));
    } finally {
      this.permits.release();
    }
  }

  /** Waits for the work under way. */
  async close(): Promise<void> {
    for (let taken = 0; taken < this.count; taken++) await this.permits.acquire();
    await Promise.all(this.free.splice(0).map((stage) => stage.close()));
  }
}
