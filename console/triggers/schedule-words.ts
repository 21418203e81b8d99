import cronstrue from "cronstrue";
import type { Trigger } from "../api/types.ts";

export function scheduleInWords({ schedule, time_zone }: Trigger): string {
  try {
    const words = cronstrue.toString(schedule, { use24HourTimeFormat: true });
    return `${/^At [\d:]+$/.test(words) ? `${words} every day` : words} (${time_zone})`;
  } catch {
    return `${schedule} (${time_zone})`;
  }
}
