import { mendScript } from "../../bundle/scripts.ts";
import type { CheckpointOptions } from "../../disks/guest-keeper.ts";
import type { Lease } from "../../disks/lease.ts";
import type { Network } from "../../protocol/environment.ts";
import type { EgressDecision } from "../../protocol/events.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { EnvironmentChanges, EnvironmentRecord, EnvironmentStore } from "../../store/environment-store.ts";
import type { Networks, OpenNetwork } from "../access/networks.ts";
import { inlineFiles } from "../sources/inline.ts";
import { placeFiles } from "./place-files.ts";

/** An environment that is open counts as used this often, for the sake of other processes' expiry. */
const KEEP_ALIVE_MS = 60_000;

export interface OpenOptions {
  /** Replaces the environment's rules, from this turn on. */
  network?: Network;
  onDecision?: (decision: EgressDecision) => void;
}

/** An environment whose lease we hold, with its sources in place and its network connected. */
export class OpenEnvironment {
  /** Resolves once the sources are in place. */
  readonly sandbox: Promise<Sandbox>;
  /** Obeys the environment's rules, as the sandbox does. */
  readonly fetch: Fetch;
  readonly network: OpenNetwork;
  private readonly keepAlive = setInterval(() => this.touch(), KEEP_ALIVE_MS).unref();
  private released?: Promise<void>;

  /** The lease's sandbox must have been started. */
  constructor(
    readonly record: EnvironmentRecord,
    readonly lease: Lease,
    private readonly parts: { store: EnvironmentStore; networks: Networks; onRelease(): void },
    onDecision?: OpenOptions["onDecision"],
  ) {
    this.network = parts.networks.open(record.project, record.config, onDecision);
    this.fetch = this.network.fetch;
    lease.connect(this.network.sandbox);
    this.sandbox = this.seed().then(() => lease.sandbox);
    this.sandbox.catch(() => {});
  }

  /** Changes files and the environment's record together: both, or neither, even if the process is killed. */
  transaction(work: (sandbox: Sandbox) => Promise<EnvironmentChanges>, options?: CheckpointOptions): Promise<void> {
    let changes: EnvironmentChanges = {};
    return this.lease.copy.transaction(
      async (sandbox) => {
        changes = await work(sandbox);
      },
      { ...options, record: async () => (db) => this.parts.store.update(this.record.id, changes, db) },
    );
  }

  /** Takes the turn's last checkpoint. With `endsProcesses`, the sandbox also stops. */
  release(options: CheckpointOptions = {}): Promise<void> {
    this.released ??= this.end(options);
    return this.released;
  }

  private async end(options: CheckpointOptions): Promise<void> {
    await this.sandbox.catch(() => {});
    clearInterval(this.keepAlive);
    this.network.close();
    try {
      await this.lease.checkpoint({ ...options, endsTurn: true });
    } finally {
      if (options.endsProcesses) await this.lease.stop();
      await this.touch();
      this.parts.onRelease();
      void this.lease.release();
    }
  }

  /** It is done at first use, so that it overlaps the first model call. */
  private async seed(): Promise<void> {
    const { seeded, config, createdAt: modifiedMs } = this.record;
    if (seeded) return;
    const files = inlineFiles(config.sources).map((file) => ({
      ...file,
      ...mendScript(file.path, file.content),
      modifiedMs,
    }));
    await this.transaction((sandbox) => placeFiles(sandbox, files).then(() => ({ seeded: true })));
  }

  private async touch(): Promise<void> {
    await this.parts.store.touch(this.record.project, this.record.id, { isChanged: true }).catch(() => {});
  }
}
