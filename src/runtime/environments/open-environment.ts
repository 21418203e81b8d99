import { mendScript } from "../../bundle/scripts.ts";
import type { Network } from "../../protocol/environment.ts";
import type { EgressDecision } from "../../protocol/events.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { SandboxPool } from "../../disks/disks.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { EnvironmentRecord, EnvironmentStore } from "../../store/environment-store.ts";
import type { Networks } from "../access/networks.ts";
import { placeFiles } from "./place-files.ts";
import { inlineFiles } from "../sources/inline.ts";
import type { Records } from "./records.ts";

/** An environment whose turn is ours. */
export interface OpenEnvironment {
  /** As it is now, which may differ from when the wait for the turn began. */
  record: EnvironmentRecord;
  /** Resolves once the sources are in place. */
  sandbox: Promise<Sandbox>;
  /** Obeys the environment's rules, as the sandbox does. */
  fetch: Fetch;
  /** Only a run takes them, since nothing else can tell the model. */
  takeNotices(): string[];
  /** `stop` also ends every process in the sandbox. */
  release(options?: { stop: boolean }): Promise<void>;
}

export interface OpenOptions {
  /** Replaces the environment's rules, from this turn on. */
  network?: Network;
  onDecision?: (decision: EgressDecision) => void;
  signal?: AbortSignal;
}

/** An environment that is open counts as used this often, for the sake of other processes' expiry. */
const KEEP_ALIVE_MS = 60_000;

/** Gives out the sole use of an environment, with its sources in place and its network connected. */
export class Turns {
  private readonly opened = new Map<string, Promise<Sandbox>>();

  constructor(
    private readonly records: Records,
    private readonly store: EnvironmentStore,
    private readonly pool: SandboxPool,
    private readonly networks: Networks,
  ) {}

  /** Only while the turn is this process's. */
  sandboxOf(id: string): Promise<Sandbox> | undefined {
    return this.opened.get(id);
  }

  async open({ project, id }: { project: string; id: string }, options: OpenOptions = {}): Promise<OpenEnvironment> {
    const lease = await this.pool.lease(id, options.signal).catch(async (error: unknown) => {
      // That it has expired, or was deleted, says more than that its disk is missing.
      await this.records.get(project, id);
      throw error;
    });
    try {
      const record = await this.records.inUse(project, id);
      if (options.network) {
        record.config.network = options.network;
        await this.store.update(id, { config: record.config });
      }
      const network = this.networks.open(project, record.config, options.onDecision);
      lease.connect(network.sandbox);
      const sandbox = this.seed(record, lease.sandbox).then(() => lease.sandbox);
      const settled = sandbox.catch(() => {});
      const touch = (): Promise<unknown> => this.store.touch(project, id, { isChanged: true }).catch(() => {});
      const keepAlive = setInterval(touch, KEEP_ALIVE_MS).unref();
      this.opened.set(id, sandbox);
      let released: Promise<void> | undefined;
      const end = async (stop?: boolean): Promise<void> => {
        await settled;
        clearInterval(keepAlive);
        network.close();
        try {
          await (stop ? lease.stop() : lease.save());
        } finally {
          await touch();
          this.opened.delete(id);
          lease.release();
        }
      };
      const release: OpenEnvironment["release"] = (how) => (released ??= end(how?.stop));
      return { record, sandbox, fetch: network.fetch, takeNotices: lease.takeNotices, release };
    } catch (error) {
      lease.release();
      throw error;
    }
  }

  /** Done at first use, so that it overlaps the first model call, and done again if a crash cut it short. */
  async seed(environment: EnvironmentRecord, sandbox: Sandbox): Promise<void> {
    if (environment.seeded) return;
    const files = inlineFiles(environment.config.sources).map((file) => ({
      ...file,
      ...mendScript(file.path, file.content),
      modifiedMs: environment.createdAt,
    }));
    await placeFiles(sandbox, files);
    await this.store.update(environment.id, { seeded: true });
  }
}
