import { setTimeout as sleep } from "node:timers/promises";
import { Mutex } from "async-mutex";
import { BerthError } from "../protocol/errors.ts";
import type { Objects } from "../snapshots/objects.ts";
import type { Alongside, DiskStore } from "../store/disk-store.ts";
import { contentOf, type DiskState, lostDisk } from "./disk-state.ts";

const RETRY_MS = 50;
/** The holder looks this often for a process that waits. */
const LOOK_MS = 100;

/** This process, and the judge of which others are alive. */
export interface Owners {
  readonly id: string;
  announce(): Promise<void>;
  living(): Promise<Set<string>>;
}

/** Keeps each disk to one process at a time. Within a process, `Leases` does that. */
export class DiskLocks {
  /** Each lock that is held has a callback, which is called for as long as another process wants it or has taken it. */
  private readonly held = new Map<string, () => void>();
  /** A release failed for these, or was not awaited. */
  private readonly releasing = new Set<string>();
  private readonly timer = setInterval(() => void this.look().catch(() => {}), LOOK_MS).unref();
  private readonly looking = new Mutex();

  constructor(
    private readonly store: DiskStore,
    private readonly objects: Objects,
    private readonly owners: Owners,
  ) {}

  async acquire(name: string, signal: AbortSignal, onWanted: () => void): Promise<LockedDisk> {
    const { id } = this.owners;
    await this.owners.announce();
    // A release that is being tried again would free the new lock.
    if (this.releasing.has(name)) await this.looking.runExclusive(() => this.releasing.delete(name));
    try {
      for (;;) {
        const state = await this.store.lock(name, id);
        if (state === undefined) await this.waitFor(name, signal);
        else {
          this.held.set(name, onWanted);
          return new LockedDisk(name, id, JSON.parse(state), this.store, this.objects);
        }
      }
    } catch (error) {
      await this.release(name);
      throw error;
    }
  }

  /** It never rejects. If the database is away, the next look tries again. */
  async release(name: string): Promise<void> {
    const { id } = this.owners;
    const roles = this.held.delete(name) ? (["owner"] as const) : (["owner", "waiter"] as const);
    try {
      for (const role of roles) await this.store.replace(name, role, id, null);
      this.releasing.delete(name);
    } catch {
      this.releasing.add(name);
    }
  }

  close(): void {
    clearInterval(this.timer);
  }

  /** Takes the next place in the queue if it is free, and frees the places of processes that have died. */
  private async waitFor(name: string, signal: AbortSignal): Promise<void> {
    const row = await this.store.find(name);
    if (!row) throw lostDisk(name);
    const living = await this.owners.living();
    const dead = (["owner", "waiter"] as const).filter((role) => row[role] !== null && !living.has(row[role]));
    for (const role of dead) await this.store.replace(name, role, row[role], null);
    if (row.waiter === null) await this.store.replace(name, "waiter", null, this.owners.id);
    if (dead.length === 0) await sleep(RETRY_MS);
    signal.throwIfAborted();
  }

  private async look(): Promise<void> {
    if (this.looking.isLocked() || this.held.size + this.releasing.size === 0) return;
    await this.looking.runExclusive(async () => {
      const held = [...this.held];
      const undisputed = await this.store.undisputed(this.owners.id);
      // A lock that was given up and taken again meanwhile has another callback.
      for (const [name, onWanted] of held) if (!undisputed.has(name) && this.held.get(name) === onWanted) onWanted();
      for (const name of this.releasing) await this.release(name);
    });
  }
}

/** A disk whose lock this process took. A process that stalls for long enough loses it, and can then write nothing. */
export class LockedDisk {
  isLost = false;
  private readonly writing = new Mutex();

  constructor(
    readonly name: string,
    private readonly owner: string,
    public state: DiskState,
    private readonly store: DiskStore,
    private readonly objects: Objects,
  ) {}

  async isStillOurs(): Promise<boolean> {
    this.isLost ||= (await this.store.find(this.name))?.owner !== this.owner;
    return !this.isLost;
  }

  /** A function gets the state as earlier saves have left it. Nothing is written if nothing changes. */
  save(changes: Partial<DiskState> | ((state: DiskState) => Partial<DiskState>), alongside?: Alongside): Promise<void> {
    return this.writing.runExclusive(async () => {
      const state = { ...this.state, ...(typeof changes === "function" ? changes(this.state) : changes) };
      if (!alongside && JSON.stringify(state) === JSON.stringify(this.state)) return;
      void this.objects.collect(await this.write(state, alongside));
      this.state = state;
    });
  }

  async remove(): Promise<void> {
    const released = await this.write(undefined);
    this.isLost = true;
    await this.objects.collect(released);
  }

  private async write(state: DiskState | undefined, alongside?: Alongside): Promise<string[]> {
    const released =
      !this.isLost && (await this.store.write(this.name, this.owner, state && contentOf(state), alongside));
    if (released) return released;
    this.isLost = true;
    throw new BerthError("aborted", "Another replica has taken this environment over.");
  }
}
