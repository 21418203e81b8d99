import type { Kysely } from "kysely";
import type { Status } from "../protocol/interaction.ts";

/** Payloads are JSON text: SQLite's driver cuts text at a NUL, and JSON escapes it. Times are epoch milliseconds. */
type Json = string;

export interface Tables {
  schema_version: { version: number };
  projects: { id: string; created_at: number };
  bundles: { project: string; digest: string; files: Json; parsed: Json };
  agents: { project: string; id: string; created_at: number; definition: Json; blueprint: Json };
  environments: {
    project: string;
    id: string;
    created_at: number;
    used_at: number;
    config: Json;
    bundle_digest: string;
    /** 0 until the inline sources are on the disk. */
    seeded: number;
    installed: Json;
  };
  interactions: {
    project: string;
    id: string;
    created_at: number;
    updated_at: number;
    parent_id: string | null;
    environment_id: string;
    status: Status;
    request: Json;
    /** The local folder that `berth run` ran, for `--continue`. */
    origin: string | null;
    /** 1 for a deleted interaction that is kept, out of sight, as its children's history. */
    deleted: number;
  };
  events: { project: string; interaction_id: string; seq: number; at: number; type: string; payload: Json };
}

export type Database = Kysely<Tables>;

export const DEFAULT_PROJECT = "default";
