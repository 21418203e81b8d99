import type { Kysely } from "kysely";
import type { Status } from "../protocol/interaction.ts";

/** Payloads are JSON text: SQLite's driver cuts text at a NUL, and JSON escapes it. Times are epoch milliseconds. */
type Json = string;

/** JSON that can hold a secret, encrypted by the `Sealer`. */
type Sealed = string;

export type DocumentTable =
  "agents" | "agent_versions" | "templates" | "template_versions" | "credentials" | "webhooks";

interface DocumentRow {
  project: string;
  id: string;
  created_at: number;
  document: Sealed;
}

export interface Tables extends Record<DocumentTable, DocumentRow> {
  schema_version: { version: number };
  /** One sealed value, by which a wrong key is noticed before anything is written with it. */
  key_check: { id: number; sealed: Sealed };
  projects: { id: string; created_at: number };
  api_keys: { project: string; id: string; created_at: number; name: string; hash: string; revoked_at: number | null };
  sessions: { project: string; kind: "link" | "session"; hash: string; key_hash: string | null; expires_at: number };
  bundles: { project: string; digest: string; files: Json; parsed: Json };
  environments: {
    project: string;
    id: string;
    created_at: number;
    used_at: number;
    config: Sealed;
    bundle_digest: string;
    /** 0 until the inline sources are on the disk. */
    seeded: number;
    installed: Json;
    updated_at: number;
    /** An expired environment keeps its row, so that its id gets a clear answer, but not its disk. */
    expired_at: number | null;
    /** The paths that a client uploaded to through a link such as /skills. */
    aliased: Json;
    /** 1 for an environment that was made from the terminal, and so never expires. */
    kept: number;
  };
  environment_holds: { project: string; environment_id: string; holder: string };
  /** The body of a `blob` is in the blob store, and a `layer` is a folder of the local driver. */
  objects: { id: string; place: "row" | "blob" | "layer"; created_at: number; body: Buffer | null };
  object_links: { holder: string; object: string };
  /** `owner` holds the disk's lock, and `waiter` is next. */
  disks: { name: string; state: Json; owner: string | null; waiter: string | null; used_at: number };
  checkpoints: {
    project: string;
    /** The id of a run, or of an undo. */
    source_id: string;
    step: number;
    environment_id: string;
    /** The bytes of all the environment's earlier checkpoints, which so also gives their order. */
    position: number;
    before: string;
    after: string;
    /** The room that keeping the earlier state takes. */
    bytes: number;
    /** 1 once the space limit has taken its snapshots. */
    dropped: number;
  };
  loose_disks: { project: string; id: string; due_at: number; note: Json };
  interactions: {
    project: string;
    id: string;
    created_at: number;
    updated_at: number;
    parent_id: string | null;
    /** A branch continues from this event of its parent, and not from the parent's end. */
    parent_seq: number | null;
    environment_id: string;
    status: Status;
    request: Sealed;
    /** The local folder that `berth run` ran, for `--continue`. */
    origin: string | null;
    agent: string;
    /** The start of the input, for lists. */
    title: string;
    tokens: number;
    owner: string;
    /** 1 for a deleted interaction that is kept as its children's history, and for one that is not to be stored. */
    hidden: number;
  };
  /** `place`, `pid` and `started` identify the process to others that can see it. */
  owners: { id: string; place: string; pid: number; started: string; seen_at: number };
  jobs: { queue: string; key: string; data: Json; due_at: number };
  /** `due_at` is null unless the trigger is active. */
  triggers: DocumentRow & { due_at: number | null };
  trigger_executions: {
    project: string;
    id: string;
    created_at: number;
    trigger_id: string;
    status: string;
    run_id: string;
    timeout_ms: number;
    document: Json;
  };
  webhook_endings: { project: string; id: string; at: number; outcome: Json; request: Sealed };
  webhook_deliveries: { project: string; id: string; lane: string; due_at: number; attempts: number; message: Sealed };
  webhook_key: { id: number; sealed: Sealed };
  usage: { project: string; day: string; agent: string; tokens: number };
  source_cache: {
    project: string;
    disk: string;
    used_at: number;
    bytes: number;
    /** These three are null while the disk belongs to a request under way. */
    content: string | null;
    access: Sealed | null;
    agent_files: Json | null;
  };
  inbox: { project: string; interaction_id: string; seq: number; type: string; payload: Json };
  events: { project: string; interaction_id: string; seq: number; at: number; type: string; payload: Json };
}

export type Database = Kysely<Tables>;

export const DEFAULT_PROJECT = "default";
