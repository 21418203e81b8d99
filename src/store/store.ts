import { AgentStore } from "./agent-store.ts";
import { BundleStore } from "./bundle-store.ts";
import { EnvironmentStore } from "./environment-store.ts";
import { EventLog } from "./event-log.ts";
import { InteractionStore } from "./interaction-store.ts";
import type { Database } from "./tables.ts";

export class Store {
  readonly agents: AgentStore;
  readonly bundles: BundleStore;
  readonly environments: EnvironmentStore;
  readonly events: EventLog;
  readonly interactions: InteractionStore;

  constructor(private readonly db: Database) {
    this.agents = new AgentStore(db);
    this.bundles = new BundleStore(db);
    this.environments = new EnvironmentStore(db);
    this.events = new EventLog(db);
    this.interactions = new InteractionStore(db);
  }

  close(): Promise<void> {
    return this.db.destroy();
  }
}
