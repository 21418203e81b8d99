import { randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { statFields } from "../../concurrency/processes.ts";
import type { OwnerRecord, OwnerStore } from "../../store/owner-store.ts";
import type { Log } from "../log.ts";

const HEARTBEAT_MS = 3000;
const SILENCE_MS = 20_000;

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
      // Where the process can be seen, that decides: one that is suspended still holds its sandbox's lock.
      const isAlive =
        owner.place === this.self.place
          ? startOf(owner.pid) === owner.started
          : now - owner.seen_at < SILENCE_MS || now < this.lenientUntil;
      if (isAlive) living.add(owner.id);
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

export function isRunningHere({ place, pid, started }: OwnerRecord): boolean {
  return place === placeOfThisProcess() && startOf(pid) === started;
}

/** Process ids mean the same within one boot and one namespace. Undefined where there is no /proc. */
function placeOfThisProcess(): string | undefined {
  if (process.platform !== "linux") return undefined;
  return `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
}

/** A living process's start time, which tells it from a later one with the same id. */
function startOf(pid: number): string | undefined {
  const fields = statFields(`/proc/${pid}`);
  return fields[0] === "Z" ? undefined : fields[19];
}
