import { Readable } from "node:stream";
import { DiskFullError } from "../durability/reserve.ts";
import { MB } from "../sandbox/driver.ts";
import { isGuestLost } from "../sandbox/sandbox.ts";
import { baselineOf, setBaseline } from "../snapshots/baseline.ts";
import { TooLargeError } from "../snapshots/receive-changes.ts";
import type { Alongside } from "../store/disk-store.ts";
import type { LockedDisk } from "./disk-locks.ts";
import { type DiskState, type Layer, recoverable } from "./disk-state.ts";
import { isLarge, layersToKeep, layersToMount, roomOf, topOf } from "./layer-plan.ts";
import { NOTICES, withNotices } from "./notices.ts";
import { type CaptureOptions, RunningGuest, type SandboxParts } from "./running-guest.ts";
import { requireRoom } from "./space-watch.ts";

export interface CheckpointOptions extends CaptureOptions {
  /** No call follows in this turn. */
  endsTurn?: boolean;
  /** Gives what should be stored together with the new head, if anything. */
  record?(head: string): Promise<Alongside | undefined>;
}

/** Starts, saves and stops the guests of one disk, and keeps its state in step. Its caller does one thing at a time. */
export class GuestKeeper {
  running?: RunningGuest;
  /** The next guest waits for this, so that a layer is never written by two. */
  previousGone: Promise<unknown> = Promise.resolve();
  /** Changes had to be thrown away for this reason, which the lease's next checkpoint throws. */
  failure?: DiskFullError;
  /** The changes of a call that had ended went with the guest, and the model has not been told yet. */
  hasLostCall = false;
  private isIdle = false;

  constructor(
    private readonly parts: SandboxParts,
    private readonly disk: LockedDisk,
  ) {}

  get canRecover(): boolean {
    const { upper, layers } = this.disk.state;
    return Boolean(upper?.isRecoverable && [...layers, upper].every(({ id }) => this.parts.driver.layers?.isSound(id)));
  }

  setIdle(isIdle: boolean): void {
    this.isIdle = isIdle;
    this.running?.guest.setIdle(isIdle);
  }

  /** Turns what the last guest's end has cost into notices. It does nothing while a guest runs. */
  async noteInterruption(): Promise<void> {
    await this.previousGone;
    if (this.running) return;
    await this.disk.save((state) => {
      const { isMidTurn, processes, followsImage } = state;
      const image =
        state.image && (this.parts.driver.imageFor?.(followsImage ? undefined : state.image) ?? state.image);
      const notices = [
        ...(image === state.image ? [] : [NOTICES.imageChanged]),
        ...(isMidTurn && !this.canRecover ? [NOTICES.cutOff()] : []),
        ...(processes.length > 0 ? [NOTICES.processesEnded(processes)] : []),
      ];
      return { image, isMidTurn: undefined, processes: [], notices: withNotices(state, ...notices) };
    });
  }

  async boot(): Promise<RunningGuest> {
    await this.noteInterruption();
    if (!this.running && this.canRecover) await this.recover();
    if (this.running) return this.running;
    const { snapshots, driver } = this.parts;
    const { layers: all, head } = this.disk.state;
    const layers = driver.layers ? await layersToMount(snapshots, driver.layers, all, head) : [];
    // An agent can delete what the guest needs to start. Without layers, the guest starts before the files arrive.
    const booting = this.bootOn(layers).catch((error) => (layers.length > 0 ? this.bootOn([]) : Promise.reject(error)));
    return booting.catch((error) => {
      // A full disk makes a start fail in many ways, and few of them say so.
      if (!(error instanceof DiskFullError) && (driver.layers?.spareBytes() ?? 0) >= 0) throw error;
      this.failure = new DiskFullError();
      throw this.failure;
    });
  }

  private async bootOn(all: Layer[]): Promise<RunningGuest> {
    const { snapshots, driver } = this.parts;
    const { head } = this.disk.state;
    requireRoom(driver.layers, (await snapshots.totals(head)).room - roomOf(all));
    const reopened = all.find(({ canReopen }) => canReopen);
    const layers = all.filter((layer) => layer !== reopened);
    const upper = reopened?.id ?? (driver.layers && (await snapshots.objects.addLayer()));
    let running: RunningGuest | undefined;
    try {
      running = await this.startGuest(layers, upper, topOf(all));
      await running.moveTo(head);
      const { image } = running.guest;
      await this.disk.save((state) => {
        const notices = withNotices(state, ...((state.image ?? image) === image ? [] : [NOTICES.imageChanged]));
        return { image, followsImage: undefined, layers, upper: upper ? { id: upper } : undefined, notices };
      });
      return this.adopt(running);
    } catch (error) {
      await running?.guest.stop();
      await snapshots.objects.collect(upper ? [upper] : []);
      throw error;
    }
  }

  /** Takes up the layer of a guest that was lost, with what it wrote after its last checkpoint. */
  private async recover(): Promise<void> {
    const { layers, upper, head } = this.disk.state;
    const running = await this.startGuest(layers, upper?.id).catch(() => undefined);
    if (!running)
      return this.disk.save((state) => ({ upper: undefined, notices: withNotices(state, NOTICES.cutOff()) }));
    const changes = this.parts.snapshots.compare(topOf(layers), head);
    try {
      const baseline = await baselineOf(this.parts.snapshots, head);
      await this.captureOrDrop(this.adopt(running), {
        stored: Readable.from(changes).map(([, , entry]) => entry),
        amend: baseline ? (draft) => setBaseline(draft, baseline) : undefined,
      });
    } catch (error) {
      await this.end(running);
      throw error;
    }
  }

  private startGuest(layers: Layer[], upper: string | undefined, snapshot = topOf(layers)): Promise<RunningGuest> {
    const { image, followsImage } = this.disk.state;
    const options = { image: followsImage ? undefined : image, lower: layers.map(({ id }) => id), upper };
    return RunningGuest.start(this.parts, options, snapshot);
  }

  private adopt(running: RunningGuest): RunningGuest {
    this.running = running;
    running.guest.setIdle(this.isIdle);
    running.guest.stdout.once("close", () => this.lose(running));
    return running;
  }

  /** A change that is under way reports the loss itself. A read may not be the model's, so then the next command is told. */
  lose(running: RunningGuest, isReported = running.changingCalls > 0): void {
    if (this.running !== running) return;
    this.running = undefined;
    this.hasLostCall = !isReported && !this.canRecover && running.hasUnsavedCall;
    const notices = isReported ? [] : [NOTICES.restarted(this.canRecover || !running.mayHaveChanged)];
    const note = (state: DiskState): Partial<DiskState> => ({
      isMidTurn: undefined,
      processes: [],
      notices: withNotices(state, ...notices),
    });
    this.previousGone = Promise.allSettled([running.guest.stop(), this.disk.save(note)]);
  }

  /** Resolves with the disk's head, which then has all that was written. */
  async saveChanges(options: CheckpointOptions): Promise<string> {
    // The second round takes up what a guest that was lost in the first has left.
    for (let round = 0; round < 2; round++) {
      await this.previousGone;
      if (!this.running && this.canRecover) await this.boot();
      const { running } = this;
      if (!running?.mayHaveChanged) break;
      try {
        if (await this.captureOrDrop(running, options)) return this.disk.state.head;
      } catch (error) {
        if (!isGuestLost(error)) throw error;
        this.lose(running);
      }
    }
    const { head } = this.disk.state;
    await this.disk.save(
      options.endsTurn && this.running ? { isMidTurn: undefined } : {},
      await options.record?.(head),
    );
    return head;
  }

  /** Resolves with false if the changes cannot be kept, and have been thrown away to free their room. */
  private async captureOrDrop(running: RunningGuest, options: CheckpointOptions): Promise<boolean> {
    try {
      await this.capture(running, options).catch(async (error) => {
        // Another guest may be the one that has filled the disk.
        if (!(error instanceof DiskFullError && this.parts.makeRoom)) throw error;
        await this.parts.makeRoom();
        if (this.running !== running) throw error;
        await this.capture(running, options);
      });
      return true;
    } catch (error) {
      if (!(error instanceof TooLargeError || error instanceof DiskFullError)) throw error;
      await this.drop(running, error);
      return false;
    }
  }

  /** Throws away what a guest has changed since its last checkpoint, unless it has ended already. */
  async drop(running: RunningGuest | undefined, cause: TooLargeError | DiskFullError): Promise<void> {
    if (!running || this.running !== running) return void (await this.previousGone);
    if (cause instanceof DiskFullError) this.failure = cause;
    await this.abandon(running, NOTICES.changesDropped(cause.message));
  }

  capture(running: RunningGuest, options: CheckpointOptions): Promise<void> {
    return running.capture(options, async (head, { processes, tooLong }) => {
      const changes = ({ upper, isMidTurn, ...state }: DiskState): Partial<DiskState> => ({
        head,
        processes,
        notices: withNotices(state, ...(tooLong ? [NOTICES.tooLong(tooLong)] : [])),
        upper: recoverable(upper),
        isMidTurn: options.endsTurn ? undefined : isMidTurn,
      });
      await this.disk.save(changes, await options.record?.(head));
    });
  }

  /** The guest's upper layer is kept for the next one. If the files cannot be saved, it is left to be recovered. */
  async shutDown(): Promise<void> {
    const { running } = this;
    running?.guest.setIdle(false);
    const capture = async (): Promise<boolean> =>
      !!running && (!running.mayHaveChanged || (await this.captureOrDrop(running, { endsProcesses: true })));
    const isSaved = await capture().catch(() => false);
    await this.end(running);
    if (!running || !isSaved) return;
    const { head, upper, layers: lower } = this.disk.state;
    const room = Math.max(running.summary.room, running.guest.countedBytes ?? 0);
    const all =
      upper && head !== topOf(lower) ? [...lower, { id: upper.id, snapshot: head, room, canReopen: true }] : lower;
    const layers = layersToKeep(all, (await this.parts.snapshots.totals(head)).room);
    await this.disk.save({ layers, upper: undefined, isMidTurn: undefined });
    if (isLarge({ ...running.summary, room })) await this.freezeTop();
  }

  /** No guest writes to the top layer again, so that other disks can share it. */
  async freezeTop(): Promise<void> {
    const { layers } = this.disk.state;
    const top = layers.at(-1);
    if (!top?.canReopen) return;
    await this.disk.save({ layers: layers.with(-1, { ...top, canReopen: undefined }) });
    // A small layer is quicker to make again after a reboot than to flush.
    const sound = layers.map(({ id }) => id).filter((id) => this.parts.driver.layers?.isSound(id));
    if (top.room > MB) this.parts.driver.layers?.flush(sound);
  }

  /** Ends the guest, and deletes its upper layer with whatever that holds beyond the snapshot. */
  async abandon(running: RunningGuest | undefined, ...notices: string[]): Promise<void> {
    const { upper } = this.disk.state;
    const ended = this.end(running);
    // The layer goes first, since the database may need its room.
    const removed = ended.then(() => upper && this.parts.driver.layers?.remove(upper.id));
    const saved = removed.then(() =>
      this.disk.save((state) => ({ upper: undefined, isMidTurn: undefined, notices: withNotices(state, ...notices) })),
    );
    this.previousGone = saved.catch(() => {});
    await saved;
  }

  async end(running: RunningGuest | undefined): Promise<void> {
    if (this.running === running) this.running = undefined;
    this.previousGone = Promise.all([this.previousGone, running?.guest.stop()]).then(() => {});
    await this.previousGone;
  }
}
