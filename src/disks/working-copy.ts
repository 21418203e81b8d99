import { Mutex } from "async-mutex";
import type { Usage } from "../guest/messages.ts";
import { messageOf } from "../protocol/errors.ts";
import { type GuestAccess, GuestClient } from "../sandbox/client/guest-client.ts";
import type { GuestConnection } from "../sandbox/client/guest-connection.ts";
import { isGuestLost, type Sandbox, SandboxError } from "../sandbox/sandbox.ts";
import { canSendChanges } from "../snapshots/send-changes.ts";
import type { Alongside } from "../store/disk-store.ts";
import type { LockedDisk } from "./disk-locks.ts";
import { type DiskState, recoverable } from "./disk-state.ts";
import { type CheckpointOptions, GuestKeeper } from "./guest-keeper.ts";
import { isLarge, LARGE_UPPER, MAX_ENTRIES_IN_TURN, topOf } from "./layer-plan.ts";
import { aftermath, NOTICES, withNotices } from "./notices.ts";
import type { RunningGuest, SandboxParts } from "./running-guest.ts";

/**
 * A disk's files in a sandbox, and all that can be done with them, one thing at a time. The disk's snapshot is brought
 * up to date at each checkpoint and when the guest stops.
 */
export class WorkingCopy implements GuestAccess {
  /** Whatever starts, stops or saves the guest waits here. */
  private readonly queue = new Mutex();
  private isAwake = false;
  readonly keeper: GuestKeeper;

  constructor(
    private readonly parts: SandboxParts,
    readonly disk: LockedDisk,
    private readonly hasVisitors: () => boolean,
  ) {
    this.keeper = new GuestKeeper(parts, disk);
  }

  /** Allows calls, and starts the guest in the background. A failure to start reaches the first call instead. */
  wake(): void {
    this.isAwake = true;
    this.keeper.setIdle(false);
    if (!this.keeper.running) this.queue.runExclusive(() => this.keeper.boot()).catch(() => {});
  }

  async call<T>(purpose: "read" | "change", action: (guest: GuestConnection) => Promise<T>): Promise<T> {
    const begin = async (): Promise<{ result: Promise<T> }> => {
      if (!this.isAwake) throw stopped();
      const running = await this.keeper
        .boot()
        .catch((error) => Promise.reject(new SandboxError("GUEST_LOST", messageOf(error))));
      if (purpose === "change") await this.disk.save(({ upper }) => ({ isMidTurn: true, upper: recoverable(upper) }));
      return { result: this.callOn(running, purpose, action) };
    };
    // A change waits for the checkpoint of the one before it.
    if (purpose === "read" && this.keeper.running) return this.callOn(this.keeper.running, purpose, action);
    return (await this.queue.runExclusive(begin)).result;
  }

  async takeNotes(usage: Usage | undefined): Promise<string[]> {
    return [...(await this.takeNotices()), ...(this.keeper.running?.takeNotes(usage) ?? [])];
  }

  /** Each notice is given once. */
  async takeNotices(): Promise<string[]> {
    const { notices } = this.disk.state;
    if (notices.length === 0) return [];
    this.keeper.hasLostCall = false;
    await this.disk.save((state) => ({ notices: state.notices.filter((notice) => !notices.includes(notice)) }));
    return notices;
  }

  /** Resolves with the snapshot of the files as they are now. No process is disturbed. */
  async checkpoint(options: CheckpointOptions = {}): Promise<string> {
    // A guest that still boots has changed nothing, and is not waited for.
    if (!this.keeper.running && !this.keeper.canRecover) return this.keeper.saveChanges(options);
    const head = await this.queue.runExclusive(() => this.keeper.saveChanges(options));
    this.restartIfOver(options.endsTurn ? LARGE_UPPER.entries : MAX_ENTRIES_IN_TURN);
    return head;
  }

  /** Keeps all that `work` changes, or nothing. If it fails, the sandbox's processes end. */
  async transaction(work: (sandbox: Sandbox) => Promise<void>, options: CheckpointOptions): Promise<void> {
    await this.queue.runExclusive(async () => {
      await this.keeper.saveChanges({});
      const running = await this.keeper.boot();
      await this.disk.save(({ upper }) => ({ upper: upper && { id: upper.id } }));
      try {
        await work(new GuestClient({ call: running.call.bind(running) }));
        await this.keeper.capture(running, options);
      } catch (error) {
        await this.keeper.abandon(running);
        throw error;
      }
    });
    this.restartIfOver(LARGE_UPPER.entries);
  }

  /** Ends every process, and makes the files those of a snapshot that is held. `record` gets the head before that. */
  restore(
    snapshot: string,
    record: (replaced: string) => Promise<{ notice: string; alongside: Alongside }>,
  ): Promise<void> {
    return this.queue.runExclusive(async () => {
      const replaced = await this.keeper.saveChanges({ endsProcesses: true });
      const { notice, alongside } = await record(replaced);
      await this.disk.save(({ upper, ...state }) => {
        const ended = state.processes.length > 0 ? [NOTICES.processesEnded(state.processes)] : [];
        const notices = withNotices(state, ...ended, notice);
        return { head: snapshot, upper: upper && { id: upper.id }, isMidTurn: undefined, processes: [], notices };
      }, alongside);
      const { running } = this.keeper;
      if (!running) return;
      // The snapshot is the truth now. A guest that cannot follow is replaced when one is next needed.
      const canFollow = await canSendChanges(this.parts.snapshots, replaced, snapshot);
      if (canFollow) await running.moveTo(snapshot).catch(() => this.keeper.abandon(running));
      else await this.keeper.abandon(running);
    });
  }

  /** Resolves with a state whose layers another disk can share. Processes are ended only to spare a large copy. */
  freeze(): Promise<DiskState> {
    return this.queue.runExclusive(async () => {
      const { keeper, disk } = this;
      await keeper.saveChanges({});
      const isComplete = (): boolean => !this.parts.driver.layers || topOf(disk.state.layers) === disk.state.head;
      const mayStop = !keeper.running || this.isUndisturbed || isLarge(keeper.running.summary);
      if (mayStop && !isComplete()) await keeper.shutDown();
      if (mayStop && !isComplete()) await keeper.boot().then(() => keeper.shutDown());
      await keeper.freezeTop();
      return disk.state;
    });
  }

  /** Saves the files and ends every process. Calls fail until the next `wake`. */
  stop(): Promise<void> {
    this.isAwake = false;
    return this.queue.runExclusive(() => this.keeper.shutDown());
  }

  /** Like `stop`, but what has changed since the last checkpoint is lost. */
  discard(): Promise<void> {
    this.isAwake = false;
    const { keeper, disk } = this;
    // Once another process has the disk, its layers are that one's too.
    return this.queue.runExclusive(() => (disk.isLost ? keeper.end(keeper.running) : keeper.abandon(keeper.running)));
  }

  /** A restart would end no process, and lose nothing that is in memory. */
  private get isUndisturbed(): boolean {
    const { running } = this.keeper;
    return Boolean(
      running?.summary.canRestart && !running.mayHaveChanged && running.calls === 0 && !this.hasVisitors(),
    );
  }

  /** A restart freezes the upper layer, so that later checkpoints need not look at its paths. */
  private restartIfOver(entries: number): void {
    const isDue = (): boolean =>
      Boolean(this.parts.driver.layers) && (this.keeper.running?.summary.entries ?? 0) > entries && this.isUndisturbed;
    const restart = async (): Promise<void> => {
      if (!isDue()) return;
      await this.keeper.shutDown();
      if (this.isAwake) await this.keeper.boot();
    };
    if (isDue()) this.queue.runExclusive(restart).catch(() => {});
  }

  private async callOn<T>(running: RunningGuest, ...call: Parameters<GuestAccess["call"]>): Promise<T> {
    try {
      return (await running.call(...call)) as T;
    } catch (error) {
      // With no process to spare, not even `kill` could run.
      const isStuck = error instanceof SandboxError && error.code === "EAGAIN";
      if (!isStuck && !isGuestLost(error)) throw error;
      if (!this.isAwake) throw stopped();
      const isChange = call[0] === "change";
      this.keeper.lose(running, isChange);
      await this.keeper.previousGone;
      const event = isStuck ? "ran out of processes" : "stopped during this call";
      const causes = [...(isChange ? await this.takeNotices() : []), ...running.takeNotes()];
      const message = [`The sandbox ${event} and was restarted.`, aftermath(this.keeper.canRecover), ...causes].join(
        " ",
      );
      throw new SandboxError("GUEST_LOST", message);
    }
  }
}

export function stopped(): SandboxError {
  return new SandboxError("GUEST_LOST", "The sandbox was stopped.");
}
