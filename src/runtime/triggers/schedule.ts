import type { Cron } from "croner";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import type { Trigger } from "../../protocol/trigger.ts";

const MINUTE_MS = 60_000;

/** Computes the times of a cron pattern in a time zone, as epoch milliseconds. */
export class Schedule {
  private constructor(private readonly cron: Cron) {}

  static async of({ schedule, time_zone }: Pick<Trigger, "schedule" | "time_zone">): Promise<Schedule> {
    const { Cron } = await import("croner");
    checkZone(time_zone);
    const fields = schedule.trim().split(/\s+/);
    try {
      // croner would take a date, a nickname or a field of seconds too.
      if (fields.length !== 5 || schedule.includes(":")) throw new Error("it must have five fields");
      const cron = new Cron(fields.join(" "), { timezone: time_zone });
      if (!cron.nextRun()) throw new Error("no date fits it");
      return new Schedule(cron);
    } catch (error) {
      const cause = messageOf(error).replace(/^CronPattern: |\.$/g, "");
      const fix = 'Give minute, hour, day of month, month and day of week, such as "0 9 * * mon-fri".';
      throw new BerthError("invalid_request", `"schedule" is not valid: ${cause}. ${fix}`);
    }
  }

  after(time: number): number {
    return this.cron.nextRun(new Date(time))?.getTime() ?? Number.POSITIVE_INFINITY;
  }

  upcoming(time: number, count: number): number[] {
    const times: number[] = [];
    while (times.length < count) times.push(this.after(times.at(-1) ?? time));
    return times;
  }

  /** Finds the last time up to `now`, starting from a known one. It bisects, because years may lie between them. */
  latest(known: number, now: number): number {
    let [found, limit] = [known, now];
    while (this.after(found) <= limit) {
      const middle = Math.max(found, (found + limit) / 2 - MINUTE_MS);
      const next = this.after(middle);
      if (next <= limit) found = next;
      else limit = middle;
    }
    return found;
  }
}

function checkZone(timeZone: string): void {
  try {
    // Newer versions of Node take offsets, and older ones would then fail on the stored trigger.
    if (!/^[a-z]/i.test(timeZone)) throw new RangeError();
    Intl.DateTimeFormat("en", { timeZone });
  } catch {
    const message = `"time_zone": there is no zone "${timeZone}". Give an IANA name, such as Europe/Paris or UTC.`;
    throw new BerthError("invalid_request", message);
  }
}
