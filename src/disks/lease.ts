import { BerthError } from "../protocol/errors.ts";
import { GuestClient } from "../sandbox/client/guest-client.ts";
import type { Sandbox, SandboxNetwork } from "../sandbox/sandbox.ts";
import type { CheckpointOptions } from "./guest-keeper.ts";
import { stopped, type WorkingCopy } from "./working-copy.ts";

const LOST_CALL =
  "The sandbox stopped before the changes of the last call were saved. Those of earlier calls are intact. Send a follow-up to go on.";

/** What `Leases` does for the holder of one lease. */
interface Lessor {
  start(): Promise<void>;
  stop(): Promise<void>;
  end(): Promise<void>;
}

/** The sandbox as one user sees it: the same through restarts, and closed once the signal aborts. */
export function sandboxUntil(copy: WorkingCopy, signal: AbortSignal): GuestClient {
  return new GuestClient({
    call: (purpose, action) => (signal.aborted ? Promise.reject(stopped()) : copy.call(purpose, action)),
    takeNotes: (usage) => copy.takeNotes(usage),
  });
}

/** The sole use of a disk, until `release`. */
export class Lease {
  private readonly released = new AbortController();
  private readonly client: GuestClient;

  constructor(
    readonly copy: WorkingCopy,
    private readonly lessor: Lessor,
  ) {
    this.client = sandboxUntil(copy, this.released.signal);
    copy.keeper.failure = undefined;
    copy.keeper.hasLostCall = false;
  }

  /** Its calls fail until `start` has resolved. */
  get sandbox(): Sandbox {
    return this.client;
  }

  /** Resolves while the guest still boots. The first call on the sandbox waits for it. */
  start(): Promise<void> {
    return this.lessor.start();
  }

  /** Gives the sandbox a network until `release`, through restarts too. Call it once, before any command. */
  connect(network: SandboxNetwork): void {
    this.client.connect(network, this.released.signal);
  }

  /** Gives what a run should be told at its start, such as that the base image has changed. */
  async takeNotices(): Promise<string[]> {
    await this.copy.keeper.noteInterruption();
    return this.copy.takeNotices();
  }

  /**
   * Resolves with a snapshot of all that has been written. It rejects if some of that found no room on the disk,
   * or if the turn ends without the model having heard that some is lost.
   */
  async checkpoint(options?: CheckpointOptions): Promise<string> {
    const head = await this.copy.checkpoint(options);
    if (this.copy.keeper.failure) throw this.copy.keeper.failure;
    if (options?.endsTurn && this.copy.keeper.hasLostCall) throw new BerthError("aborted", LOST_CALL);
    return head;
  }

  /** Saves the files, and ends every process. */
  stop(): Promise<void> {
    return this.lessor.stop();
  }

  /** It never rejects, and need not be awaited. */
  async release(): Promise<void> {
    if (this.released.signal.aborted) return;
    this.released.abort();
    await this.lessor.end();
  }
}
