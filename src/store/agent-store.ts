import type { Agent, Template } from "../protocol/agent.ts";
import type { StoredConfig } from "./environment-store.ts";
import type { Versioned, VersionedStore } from "./versioned-store.ts";

/** A blueprint holds all that a new environment is made from. */
export interface Blueprint {
  /** New environments fork this frozen disk. */
  disk?: string;
  config: StoredConfig;
  bundleDigest: string;
}

export interface AgentContent {
  definition: Agent;
  blueprint: Blueprint;
}

export type AgentRecord = AgentContent & Versioned;
export type AgentStore = VersionedStore<AgentContent>;

export type TemplateContent = { template: Template };
export type TemplateRecord = TemplateContent & Versioned;
