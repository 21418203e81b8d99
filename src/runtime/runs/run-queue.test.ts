import fc from "fast-check";
import { expect, test } from "vitest";
import { RunQueue } from "./run-queue.ts";

test("never passes the cap or shares an environment, keeps each environment's order, and strands nobody", async () => {
  const runs = fc.array(fc.record({ environment: fc.constantFrom("a", "b", "c", "d"), givesUp: fc.boolean() }));
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), runs, fc.integer({ min: 1, max: 3 }), async (scheduler, runs, cap) => {
      const queue = new RunQueue(cap);
      const inside = new Set();
      const last = {};
      const all = runs.map(async ({ environment, givesUp }, index) => {
        const stop = new AbortController();
        if (givesUp) scheduler.schedule(Promise.resolve()).then(() => stop.abort());
        const leave = await queue.enter(environment, stop.signal).catch(() => expect(givesUp).toBe(true));
        if (typeof leave !== "function") return;
        expect(inside.has(environment)).toBe(false);
        expect(inside.add(environment).size).toBeLessThanOrEqual(cap);
        expect(last[environment] ?? -1).toBeLessThan(index);
        last[environment] = index;
        await scheduler.schedule(Promise.resolve());
        inside.delete(environment);
        leave();
      });
      await scheduler.waitFor(Promise.all(all));
    }),
    { seed: 1 },
  );
});
