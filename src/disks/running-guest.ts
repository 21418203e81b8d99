import { setImmediate } from "node:timers/promises";
import type { ScanSummary, Usage } from "../guest/messages.ts";
import { connect } from "../sandbox/client/connect.ts";
import type { GuestConnection } from "../sandbox/client/guest-connection.ts";
import { GuestTracker } from "../sandbox/client/guest-tracker.ts";
import { type Driver, type Guest, hardDiskLimit, type Limits, MB, type StartOptions } from "../sandbox/driver.ts";
import { LIMIT_NOTES } from "../sandbox/limit-notes.ts";
import type { Draft } from "../snapshots/draft.ts";
import type { Entry } from "../snapshots/entry.ts";
import { receiveChanges, TooLargeError } from "../snapshots/receive-changes.ts";
import { sendChanges } from "../snapshots/send-changes.ts";
import type { Snapshots } from "../snapshots/snapshots.ts";

export interface SandboxParts {
  driver: Driver;
  snapshots: Snapshots;
  limits: Limits;
  /** Ends the guests that have filled the disk. */
  makeRoom?(): Promise<void>;
}

export interface CaptureOptions {
  endsProcesses?: boolean;
  /** These files are stored already, so their content is not stored again. */
  stored?: AsyncIterable<Entry> | Iterable<Entry>;
  /** Adds to the snapshot what is no file, once the changes are in it. */
  amend?(draft: Draft, snapshot: string): Promise<void>;
}

const COUNTED_NOTES = [
  ["memoryKills", LIMIT_NOTES.memory],
  ["refusedForks", LIMIT_NOTES.processes],
  ["processKills", LIMIT_NOTES.processKill],
  ["diskKills", LIMIT_NOTES.diskKill],
] as const;

/** One guest, from its start to its end, and the snapshot that its files are compared with. */
export class RunningGuest {
  readonly tracker: GuestTracker;
  /** The calls that are under way, and those of them that may change a file. */
  calls = 0;
  changingCalls = 0;
  /** What the last scan found. */
  summary: ScanSummary = { processes: [], isAlone: true, canRestart: true, entries: 0, room: 0 };
  /** It rises before and after each call that may change a file. */
  private changeCount = 0;
  /** The count at which all was last saved. */
  private savedAt?: number;
  private told?: Usage;
  private confirming?: Promise<void>;

  private constructor(
    private readonly parts: SandboxParts,
    readonly guest: Guest,
    readonly connection: GuestConnection,
    public snapshot: string,
  ) {
    this.tracker = new GuestTracker(connection);
  }

  /** `snapshot` is what the lower layers show. Whatever the upper one holds counts as a change. */
  static async start(parts: SandboxParts, options: StartOptions, snapshot: string): Promise<RunningGuest> {
    // Starting a process blocks this one for some milliseconds, and the run's first model call should be out by then.
    await setImmediate();
    const guest = await parts.driver.start(options);
    const running = new RunningGuest(parts, guest, await connect(guest), snapshot);
    const { diskMb, processes: limitProcesses } = parts.limits;
    const request = { limitBytes: diskMb * MB, limitProcesses, views: guest.views };
    await running.tracker.track(request).catch((error: unknown) => guest.stop().then(() => Promise.reject(error)));
    return running;
  }

  get hasUnsavedCall(): boolean {
    return this.savedAt !== this.changeCount;
  }

  get mayHaveChanged(): boolean {
    return this.hasUnsavedCall || !this.summary.isAlone;
  }

  async call<T>(purpose: "read" | "change", action: (guest: GuestConnection) => Promise<T>): Promise<T> {
    const change = purpose === "change" ? 1 : 0;
    this.calls++;
    this.changingCalls += change;
    this.changeCount += change;
    try {
      return await action(this.connection);
    } finally {
      this.calls--;
      this.changingCalls -= change;
      this.changeCount += change;
    }
  }

  /** Makes the files those of another snapshot. No process may be running. */
  async moveTo(snapshot: string): Promise<void> {
    const { snapshots } = this.parts;
    if (snapshot !== this.snapshot) await this.tracker.apply(sendChanges(snapshots, this.snapshot, snapshot));
    await this.accept(snapshot);
  }

  /** Takes the files as they are for this snapshot. */
  async accept(snapshot: string): Promise<void> {
    await this.confirming;
    const room = await this.tracker.accept({ usedBytes: (await this.parts.snapshots.totals(snapshot)).room });
    this.summary = { ...this.summary, room, isAlone: true };
    this.snapshot = snapshot;
    this.savedAt = this.changeCount;
  }

  /** Makes a snapshot of the files as they are now. `keep` must have it held. */
  async capture(
    options: CaptureOptions,
    keep: (snapshot: string, summary: ScanSummary & { tooLong?: string }) => Promise<void>,
  ): Promise<void> {
    const { snapshots, limits } = this.parts;
    const { endsProcesses = false, stored = [] } = options;
    await this.confirming;
    const { changeCount } = this;
    const maxBytes = hardDiskLimit(limits);
    const usedBytes = await snapshots.draft(this.snapshot, async (draft) => {
      for await (const entry of stored) draft.reuse(entry);
      const summary = await this.tracker.changes({ endsProcesses }, (frames) =>
        receiveChanges(frames, draft, maxBytes),
      );
      await options.amend?.(draft, await draft.finish());
      const snapshot = await draft.finish();
      const { room } = await snapshots.totals(snapshot);
      // A disk may be this large from the start, if the limit was lowered.
      if (room > maxBytes && room > (await snapshots.totals(this.snapshot)).room + MB) throw new TooLargeError();
      await keep(snapshot, summary);
      [this.snapshot, this.summary] = [snapshot, summary];
      return room;
    });
    this.savedAt = changeCount;
    // The snapshot is safe. If the guest is lost now, its next call finds that out.
    this.confirming = this.tracker.confirm({ usedBytes }).catch(() => {});
  }

  /** Gives the limits that were hit since the last call, in words for the model. */
  takeNotes(usage = this.told): string[] {
    const [told, { limits }] = [this.told, this.parts];
    this.told = usage;
    const risen = COUNTED_NOTES.filter(([counter]) => (usage?.[counter] ?? 0) > (told?.[counter] ?? 0));
    return [
      ...(this.guest.takeNotes?.() ?? []),
      ...risen.map(([, note]) => note(limits)),
      ...(usage?.isOverDiskLimit ? [LIMIT_NOTES.overDisk(limits)] : []),
    ];
  }
}
