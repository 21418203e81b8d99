import { afterEach, expect, test, vi } from "vitest";
import { HEARTBEAT_MS, slowJson } from "./slow-responses.ts";

afterEach(() => vi.useRealTimers());

test("a result that takes six minutes is preceded by padding all along, and still parses", async () => {
  vi.useFakeTimers();
  const sixMinutes = 360_000;
  const body = slowJson(() => new Promise((resolve) => setTimeout(resolve, sixMinutes, { done: true }))).text();
  await vi.advanceTimersByTimeAsync(sixMinutes);
  expect((await body).indexOf("{")).toBeGreaterThanOrEqual(sixMinutes / HEARTBEAT_MS);
  expect(JSON.parse(await body)).toEqual({ done: true });
});
