import type { Agent } from "../protocol/agent.ts";
import type { DocumentStore } from "./document-store.ts";
import type { StoredConfig } from "./environment-store.ts";

/** What a new environment is made from. */
export interface Blueprint {
  /** A frozen disk to fork. */
  disk?: string;
  config: StoredConfig;
  bundleDigest: string;
}

export interface AgentRecord {
  definition: Agent;
  blueprint: Blueprint;
}

export type AgentStore = DocumentStore<AgentRecord>;
