import { randomUUID } from "node:crypto";
import { placeOfThisProcess, startOf } from "../../concurrency/processes.ts";
import { isAlive, type OwnerRecord, type OwnerStore } from "../../store/owner-store.ts";
import type { Log } from "../log.ts";

const HEARTBEAT_MS = 3000;

/** This process as an owner of runs, and the judge of whether other owners are gone. */
export class Ownership {
  readonly id = randomUUID();
  private readonly self: Omit<OwnerRecord, "seen_at">;
  private lookedAt: number | undefined;
  private lenientUntil = 0;
  private heartbeat: NodeJS.Timeout | undefined;

  constructor(
    private readonly store: OwnerStore,
    private readonly log: Log,
    /** Replicas go by heartbeats alone, so that a frozen one loses its runs wherever it is. */
    isReplica: boolean,
  ) {
    this.self = {
      id: this.id,
      place: (isReplica ? undefined : placeOfThisProcess()) ?? this.id,
      pid: process.pid,
      started: startOf(process.pid) ?? "",
    };
  }

  /** Called before this process owns anything. */
  async announce(): Promise<void> {
    if (this.heartbeat) return;
    await this.store.heartbeat(this.self);
    const beat = (): unknown =>
      this.store.heartbeat(this.self).catch((err) => this.log.warn({ err }, "heartbeat failed"));
    this.heartbeat ??= setInterval(beat, HEARTBEAT_MS).unref();
  }

  /** The ids of the owners that are alive. The others are forgotten. */
  async living(): Promise<Set<string>> {
    const living = new Set<string>([this.id]);
    const owners = await this.store.all();
    const now = Date.now();
    // After an outage of the database, or of this process, the others need a moment to be heard again.
    if (now - (this.lookedAt ?? now) > 2 * HEARTBEAT_MS) this.lenientUntil = now + 2 * HEARTBEAT_MS;
    this.lookedAt = now;
    for (const owner of owners) {
      const isExcused = now < this.lenientUntil && owner.place !== this.self.place;
      if (isExcused || isAlive(owner, this.self.place)) living.add(owner.id);
      else if (owner.id !== this.id) await this.store.delete(owner.id);
    }
    return living;
  }

  async leave(): Promise<void> {
    if (!this.heartbeat) return;
    clearInterval(this.heartbeat);
    await this.store.delete(this.id);
  }
}
