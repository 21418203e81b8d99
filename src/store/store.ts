import type { AgentContent, TemplateContent } from "./agent-store.ts";
import { BundleStore } from "./bundle-store.ts";
import { CheckpointStore } from "./checkpoint-store.ts";
import type { CredentialRecord } from "./credential-store.ts";
import { DiskStore } from "./disk-store.ts";
import { DocumentStore } from "./document-store.ts";
import { EnvironmentStore } from "./environment-store.ts";
import { EventLog } from "./event-log.ts";
import { flush } from "./flush.ts";
import { Inbox } from "./inbox.ts";
import { InteractionStore } from "./interaction-store.ts";
import { KeyStore } from "./key-store.ts";
import { LooseDiskStore } from "./loose-disk-store.ts";
import { ObjectStore } from "./object-store.ts";
import { OwnerStore } from "./owner-store.ts";
import type { Sealer } from "./sealer.ts";
import { SessionStore } from "./session-store.ts";
import { SourceCacheStore } from "./source-cache-store.ts";
import type { Database, DocumentTable } from "./tables.ts";
import { TriggerStore } from "./trigger-store.ts";
import { UsageStore } from "./usage-store.ts";
import { VersionedStore } from "./versioned-store.ts";
import { WebhookOutbox } from "./webhook-outbox.ts";
import type { WebhookRecord } from "./webhook-store.ts";

export type Store = Awaited<ReturnType<typeof openStore>>;

export async function openStore(db: Database, sealer: Sealer) {
  const proof = { id: 1, sealed: sealer.seal(true) };
  await db
    .insertInto("key_check")
    .values(proof)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  sealer.open((await db.selectFrom("key_check").select("sealed").executeTakeFirstOrThrow()).sealed);
  const documents = <Document>(table: DocumentTable) => new DocumentStore<Document>(db, sealer, table);
  return {
    agents: new VersionedStore<AgentContent>(documents("agents"), documents("agent_versions")),
    templates: new VersionedStore<TemplateContent>(documents("templates"), documents("template_versions")),
    keys: new KeyStore(db),
    sessions: new SessionStore(db),
    bundles: new BundleStore(db),
    credentials: documents<CredentialRecord>("credentials"),
    checkpoints: new CheckpointStore(db),
    disks: new DiskStore(db),
    objects: new ObjectStore(db),
    environments: new EnvironmentStore(db, sealer),
    events: new EventLog(db),
    inbox: new Inbox(db),
    interactions: new InteractionStore(db, sealer),
    looseDisks: new LooseDiskStore(db),
    owners: new OwnerStore(db),
    triggers: new TriggerStore(db, sealer),
    webhooks: documents<WebhookRecord>("webhooks"),
    outbox: new WebhookOutbox(db, sealer),
    usage: new UsageStore(db),
    sourceCache: new SourceCacheStore(db, sealer),
    /** Call it before telling anyone outside of a write. */
    flush: () => flush(db),
    close: () => db.destroy(),
  };
}
