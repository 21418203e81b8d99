import { setMaxListeners } from "node:events";
import { BerthError } from "../protocol/errors.ts";
import type { Driver, LockedDisk } from "./driver.ts";
import { GuestKeeper } from "./pool-guest.ts";
import { Semaphore } from "./pool-semaphore.ts";

/** What this process holds of a disk. It exists while somebody has or awaits a turn, or the sandbox runs. */
interface Seat {
  name: string;
  turns: Semaphore;
  closing: AbortController;
  disk?: LockedDisk;
  keeper?: GuestKeeper;
  /** Let go of the disk at the end of the present turn. */
  yielding: boolean;
  /** They use the sandbox without a turn. It stays alive for them, unless a turn needs it stopped. */
  visitors: number;
  /** Aborted, and replaced, whenever the sandbox starts. */
  started: AbortController;
}

/** The sole use of a disk, until `end`. */
export interface Turn {
  disk: LockedDisk;
  /** Waits for room, but not for the guest to boot. */
  startSandbox(): Promise<GuestKeeper>;
  /** Brings the disk up to date, where the sandbox works on a copy. */
  save(): Promise<void>;
  stopSandbox(): Promise<void>;
  /** Has the next turn lock the disk anew. */
  dropLock(): void;
  end(): Promise<void>;
}

/** Decides whose turn it is on each disk, and which sandboxes stay alive between turns. */
export class Seats {
  private readonly seats = new Map<string, Seat>();
  /** Longest idle first. */
  private readonly idle = new Map<Seat, NodeJS.Timeout>();
  private readonly room: Semaphore;
  private stopping = 0;
  private closed?: BerthError;

  constructor(
    private readonly driver: Driver,
    private readonly options: { idleMs: number; maxAlive: number },
  ) {
    this.room = new Semaphore(options.maxAlive);
  }

  get alive(): number {
    return [...this.seats.values()].filter(({ keeper }) => keeper).length;
  }

  async take(name: string, given?: AbortSignal): Promise<Turn> {
    if (this.closed) throw this.closed;
    given?.throwIfAborted();
    const seat = this.seatOf(name);
    const signal = given ? AbortSignal.any([given, seat.closing.signal]) : seat.closing.signal;
    this.endIdleness(seat);
    await seat.turns.acquire(signal);
    try {
      seat.disk ??= await this.driver.lock(name, signal, () => this.giveUp(seat));
    } catch (error) {
      await this.endTurn(seat);
      throw error;
    }
    const disk = seat.disk;
    return {
      disk,
      startSandbox: () => this.startSandbox(seat, disk, signal),
      save: async () => seat.keeper?.save(),
      stopSandbox: () => this.stopSandbox(seat),
      dropLock: () => this.giveUp(seat),
      end: () => this.endTurn(seat),
    };
  }

  /** Joins the sandbox if it is alive, whoever has the turn, and else starts it. */
  async visit(name: string): Promise<{ keeper: GuestKeeper; leave(): Promise<void> }> {
    if (this.closed) throw this.closed;
    const seat = this.seatOf(name);
    seat.visitors++;
    this.endIdleness(seat);
    const leave = async (): Promise<void> => {
      // Otherwise the end of the present turn decides what becomes of the sandbox.
      if (--seat.visitors === 0 && seat.turns.isFree) await seat.turns.acquire().then(() => this.endTurn(seat));
    };
    try {
      while (!seat.keeper) await this.startForVisit(seat);
      seat.keeper.wake();
      return { keeper: seat.keeper, leave };
    } catch (error) {
      await leave();
      throw error;
    }
  }

  /** Turns away those who wait, and resolves when the present turns have ended. */
  async close(): Promise<void> {
    this.closed ??= new BerthError("aborted", "Berth is shutting down.");
    const seats = [...this.seats.values()];
    for (const seat of seats) seat.closing.abort(this.closed);
    for (const seat of seats) this.giveUp(seat);
    await Promise.all(seats.map(({ turns }) => turns.acquire().then(() => turns.release())));
  }

  /** Stops waiting as soon as somebody else's turn starts the sandbox. */
  private async startForVisit(seat: Seat): Promise<void> {
    const { signal } = seat.started;
    const turn = await this.take(seat.name, signal).catch((error) =>
      signal.aborted ? undefined : Promise.reject(error),
    );
    if (!turn) return;
    try {
      turn.disk.requireIntact();
      if (!seat.keeper) await turn.startSandbox();
    } finally {
      await turn.end();
    }
  }

  private seatOf(name: string): Seat {
    let seat = this.seats.get(name);
    if (!seat) {
      seat = {
        name,
        turns: new Semaphore(1),
        closing: new AbortController(),
        yielding: false,
        visitors: 0,
        started: new AbortController(),
      };
      setMaxListeners(Number.POSITIVE_INFINITY, seat.closing.signal);
      this.seats.set(name, seat);
    }
    return seat;
  }

  private async startSandbox(seat: Seat, disk: LockedDisk, signal: AbortSignal): Promise<GuestKeeper> {
    if (!seat.keeper) {
      const admitted = this.room.acquire(signal);
      const [longestIdle] = this.idle.keys();
      if (longestIdle && this.isRoomNeeded()) this.giveUp(longestIdle);
      await admitted;
      seat.keeper = new GuestKeeper(() => disk.start());
    }
    signal.throwIfAborted();
    seat.keeper.wake();
    seat.started.abort();
    seat.started = new AbortController();
    return seat.keeper;
  }

  private async stopSandbox(seat: Seat): Promise<void> {
    const { keeper } = seat;
    if (!keeper) return;
    seat.keeper = undefined;
    this.stopping++;
    await keeper.stop();
    this.stopping--;
    this.room.release();
  }

  private async endTurn(seat: Seat): Promise<void> {
    const isWanted = seat.yielding || this.isRoomNeeded();
    if (this.closed || (isWanted && seat.visitors === 0)) await this.stopSandbox(seat);
    const awaited = seat.turns.waiting > 0;
    if (!seat.keeper && (seat.yielding || !awaited)) {
      seat.disk?.unlock();
      seat.disk = undefined;
      seat.yielding = false;
      if (!awaited && seat.visitors === 0) this.seats.delete(seat.name);
    } else if (!awaited && seat.visitors === 0) {
      seat.keeper?.setIdle(true);
      this.idle.set(seat, setTimeout(() => this.giveUp(seat), Math.min(this.options.idleMs, 2 ** 31 - 1)).unref());
    }
    seat.turns.release();
  }

  /** Stops the sandbox and unlocks the disk: now if it is idle, or else after the present turn. */
  private giveUp(seat: Seat): void {
    seat.yielding = true;
    if (!this.endIdleness(seat)) return;
    void seat.turns.acquire();
    void this.endTurn(seat);
  }

  private endIdleness(seat: Seat): boolean {
    clearTimeout(this.idle.get(seat));
    return this.idle.delete(seat);
  }

  private isRoomNeeded(): boolean {
    return this.room.waiting > this.stopping;
  }
}
