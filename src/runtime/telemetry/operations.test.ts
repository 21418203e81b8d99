import { expect, test } from "vitest";
import { Metrics } from "./metrics.ts";
import { Operations } from "./operations.ts";

const usage = (input) => ({ input, cached: 0, output: 0, thought: 0 });
const call = { type: "tool_call", id: "c", name: "read_file", arguments: {} };

test("a model call spans its retries, and begins where the tool before it ended", () => {
  const operations = new Operations(10);
  operations.apply({ type: "tool_started", call }, 20);
  expect(operations.apply({ type: "tool_result", result: { is_error: false } }, 30)).toMatchObject({
    start: 20,
    end: 30,
  });
  expect(operations.apply({ type: "retry", reason: "", usage: usage(5) }, 40)).toBeUndefined();
  expect(operations.apply({ type: "reply", parts: [], usage: usage(7) }, 50)).toEqual({
    type: "model",
    start: 30,
    end: 50,
    usage: usage(12),
  });
  expect(operations.end({ status: "completed" }, 60)).toBeUndefined();
});

test("a run's end closes what it cut short, and invents nothing", () => {
  const endAfter = (events, outcome) => {
    const operations = new Operations(0);
    for (const event of events) operations.apply(event, 1);
    return operations.end(outcome, 2);
  };
  const failed = { status: "failed", error: { code: "oops", message: "" } };
  expect(endAfter([], failed)).toBeUndefined();
  expect(endAfter([{ type: "accrued" }, { type: "spend", usage: usage(1), error: "oops" }], failed)).toBeUndefined();
  expect(endAfter([{ type: "delta" }], { status: "cancelled" })).toMatchObject({ type: "model", error: "cancelled" });
  expect(endAfter([{ type: "tool_started", call }], undefined)).toMatchObject({ type: "tool", error: "interrupted" });
});

test("model names are escaped, and only so many get a label", async () => {
  const metrics = new Metrics();
  const names = ['a"b\\c\nd', "x".repeat(101), ...Array.from({ length: 500 }, (_, index) => `model-${index}`)];
  for (const name of names) {
    metrics.event({ type: "spend", usage: usage(1) }, name);
    metrics.operation({ type: "model", start: 0, end: 1500 }, name);
  }
  const text = await metrics.text();
  expect(text.match(/kind="input"/g)).toHaveLength(51);
  expect(text).toContain(String.raw`{model="a\"b\\c\nd",kind="input"} 1`);
  expect(text).toContain('{model="other",kind="input"} 452');
  expect(text).toContain('{model="other",outcome="ok",le="1"} 0');
  expect(text).toContain('{model="other",outcome="ok",le="2.5"} 452');
});
