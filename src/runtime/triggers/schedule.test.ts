import fc from "fast-check";
import { expect, test } from "vitest";
import { Schedule } from "./schedule.ts";
import { claimDue, isoTime } from "./transitions.ts";

const [MINUTE, DAY] = [60_000, 86_400_000];
const of = (schedule, time_zone = "America/New_York") => Schedule.of({ schedule, time_zone });
const times = async (pattern, from, count) => (await of(pattern)).upcoming(Date.parse(from), count).map(isoTime);

/** Moments at which these zones change their clocks, by an hour or half of one, at night or at midnight. */
const CHANGES = [
  ["America/New_York", "2027-03-14T07:00Z"],
  ["America/New_York", "2027-11-07T06:00Z"],
  ["Europe/London", "2027-03-28T01:00Z"],
  ["Europe/Berlin", "2027-10-31T01:00Z"],
  ["Australia/Lord_Howe", "2027-04-03T15:00Z"],
  ["Australia/Lord_Howe", "2027-10-02T15:30Z"],
  ["America/Santiago", "2027-04-04T03:00Z"],
  ["America/Santiago", "2027-09-05T04:00Z"],
];

test("a time that the clock repeats comes once, and one that it leaves out comes at the change", async () => {
  expect(await times("30 1 * * *", "2027-11-07T00:00Z", 2)).toEqual(["2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"]);
  expect(await times("30 1 * * *", "2027-11-07T06:10Z", 1)).toEqual(["2027-11-08T06:30:00Z"]);
  expect(await times("30 2 * * *", "2027-03-14T00:00Z", 2)).toEqual(["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]);
  expect(await times("30 * * * *", "2027-11-07T05:00Z", 2)).toEqual(["2027-11-07T05:30:00Z", "2027-11-07T06:30:00Z"]);
});

test("a daily time comes once on each local day around any clock change", async () => {
  const hours = fc.constantFrom(23, 0, 1, 2, 3, 12);
  const property = fc.asyncProperty(
    fc.constantFrom(...CHANGES),
    hours,
    fc.nat(59),
    async ([zone, at], hour, minute) => {
      const due = (await of(`${minute} ${hour} * * *`, zone)).upcoming(Date.parse(at) - 3 * DAY, 6);
      const days = due.map((time) => Date.parse(new Date(time).toLocaleDateString("sv", { timeZone: zone })) / DAY);
      expect(days.map((day) => day - days[0])).toEqual([0, 1, 2, 3, 4, 5]);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 300 });
});

test("whenever a server looks, each time is listed once and only the latest is run", async () => {
  const patterns = fc.constantFrom("30 1 * * *", "30 2 * * *", "*/20 * * * *", "15,45 0-3 * * *", "0 */2 * * *");
  const gaps = fc.array(fc.nat(3 * 60 * MINUTE), { minLength: 4, maxLength: 10 });
  const property = fc.asyncProperty(fc.constantFrom(...CHANGES), patterns, gaps, async ([zone, at], pattern, gaps) => {
    const schedule = await of(pattern, zone);
    const start = Date.parse(at) - 200 * MINUTE;
    let [now, shown] = [start, { next_run_time: isoTime(schedule.after(start)) }];
    const listed = [];
    for (const gap of gaps) {
      now += gap;
      const change = claimDue({ shown }, schedule, now);
      if (!change) continue;
      shown = change.trigger.shown;
      expect(change.executions.findIndex((each) => each.shown.status !== "skipped")).toBe(change.executions.length - 1);
      listed.push(...change.executions.map(({ at }) => at));
    }
    expect(listed).toEqual(schedule.upcoming(start, listed.length + 1).filter((time) => time <= now));
  });
  await fc.assert(property, { seed: 5, numRuns: 200 });
});

test("years of missed minutes make a hundred entries and one run", async () => {
  const trigger = { shown: { next_run_time: "2020-01-01T00:00:00Z" } };
  const { executions } = claimDue(trigger, await of("* * * * *"), Date.parse("2027-06-01T12:00:30Z"));
  expect(executions).toHaveLength(101);
  expect(executions[99].shown.error).toContain("all later times before 2027-06-01T12:00:00Z");
  expect(executions[100].shown).toMatchObject({ status: "in_progress", scheduled_time: "2027-06-01T12:00:00Z" });
});

test("a catch-up waits for a run that the downtime cut off", async () => {
  const trigger = { shown: { next_run_time: "2027-01-01T14:00:00Z" }, running: "earlier" };
  expect(claimDue(trigger, await of("0 9 * * *"), Date.parse("2027-01-01T18:00Z"))).toBeUndefined();
});

test.each(["", "@daily", "* * * * * *", "61 * * * *", "0 0 30 2 *", "a b c d e", "Jan 1 2030 10:00 GMT"])(
  "refuses the schedule %j",
  (pattern) => expect(of(pattern)).rejects.toThrow(/"schedule" is not valid/),
);

test.each(["", "Mars/Olympus", "+01:00"])("refuses the zone %j", (zone) =>
  expect(of("0 9 * * *", zone)).rejects.toThrow(/IANA name/),
);
