import type { AgentStore, TemplateStore } from "./agent-store.ts";
import { BundleStore } from "./bundle-store.ts";
import { CheckpointStore } from "./checkpoint-store.ts";
import type { CredentialStore } from "./credential-store.ts";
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
import type { Database } from "./tables.ts";
import { TriggerStore } from "./trigger-store.ts";
import { UsageStore } from "./usage-store.ts";
import { VersionedStore } from "./versioned-store.ts";
import { WebhookOutbox } from "./webhook-outbox.ts";
import type { WebhookStore } from "./webhook-store.ts";

export class Store {
  readonly agents: AgentStore;
  readonly templates: TemplateStore;
  readonly keys: KeyStore;
  readonly sessions: SessionStore;
  readonly bundles: BundleStore;
  readonly credentials: CredentialStore;
  readonly checkpoints: CheckpointStore;
  readonly disks: DiskStore;
  readonly objects: ObjectStore;
  readonly environments: EnvironmentStore;
  readonly events: EventLog;
  readonly inbox: Inbox;
  readonly interactions: InteractionStore;
  readonly looseDisks: LooseDiskStore;
  readonly owners: OwnerStore;
  readonly triggers: TriggerStore;
  readonly webhooks: WebhookStore;
  readonly outbox: WebhookOutbox;
  readonly usage: UsageStore;
  readonly sourceCache: SourceCacheStore;

  private constructor(
    private readonly db: Database,
    sealer: Sealer,
  ) {
    this.agents = new VersionedStore(
      new DocumentStore(db, sealer, "agents"),
      new DocumentStore(db, sealer, "agent_versions"),
    );
    this.templates = new VersionedStore(
      new DocumentStore(db, sealer, "templates"),
      new DocumentStore(db, sealer, "template_versions"),
    );
    this.keys = new KeyStore(db);
    this.sessions = new SessionStore(db);
    this.bundles = new BundleStore(db);
    this.credentials = new DocumentStore(db, sealer, "credentials");
    this.checkpoints = new CheckpointStore(db);
    this.disks = new DiskStore(db);
    this.objects = new ObjectStore(db);
    this.environments = new EnvironmentStore(db, sealer);
    this.events = new EventLog(db);
    this.inbox = new Inbox(db);
    this.interactions = new InteractionStore(db, sealer);
    this.looseDisks = new LooseDiskStore(db);
    this.owners = new OwnerStore(db);
    this.triggers = new TriggerStore(db, sealer);
    this.webhooks = new DocumentStore(db, sealer, "webhooks");
    this.outbox = new WebhookOutbox(db, sealer);
    this.usage = new UsageStore(db);
    this.sourceCache = new SourceCacheStore(db, sealer);
  }

  static async open(db: Database, sealer: Sealer): Promise<Store> {
    const proof = { id: 1, sealed: sealer.seal(true) };
    await db
      .insertInto("key_check")
      .values(proof)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    sealer.open((await db.selectFrom("key_check").select("sealed").executeTakeFirstOrThrow()).sealed);
    return new Store(db, sealer);
  }

  /** Call it before telling anyone outside of a write. */
  flush(): Promise<void> {
    return flush(this.db);
  }

  close(): Promise<void> {
    return this.db.destroy();
  }
}
