import fc from "fast-check";
import { expect, test } from "vitest";
import { costOf } from "../../src/protocol/conversation.ts";
import { Timeline, tokensOf } from "./timeline.ts";

const usage = { input: 10, cached: 4, output: 2, thought: 1 };
const call = { type: "tool_call", id: "a", name: "code_execution", arguments: {} };
const delta = (text, kind = "text") => ({ type: "delta", kind, text });
const reply = (...parts) => ({ type: "reply", parts, usage });
const egress = (host, allowed = true) => ({ type: "egress", host, port: 443, allowed });

function fold(events) {
  const timeline = new Timeline();
  for (const [index, event] of events.entries()) timeline.add({ ...event, seq: index + 1, at: index * 100 });
  return timeline.state();
}

test("tokens are counted as the server's budgets count them", () => {
  expect(tokensOf(usage)).toBe(costOf(usage));
  expect(fold([reply(), { type: "spend", usage }, { type: "retry", reason: "", usage }]).tokens).toBe(
    3 * costOf(usage),
  );
});

test("a retry, or a new owner after a crash, voids the text that had arrived", () => {
  expect(fold([delta("a"), delta("b")]).steps).toMatchObject([{ text: "ab" }]);
  expect(fold([delta("a"), { type: "retry", reason: "Cut off.", usage }, delta("b")]).steps).toMatchObject([
    { text: "Cut off." },
    { text: "b" },
  ]);
  expect(fold([delta("a"), { type: "agent", digest: "" }, delta("b")]).steps).toMatchObject([{ text: "b" }]);
});

test("traffic belongs to the call under way, or else to a step of its own", () => {
  const result = { type: "tool_result", result: { call_id: "a" } };
  const { steps, traffic } = fold([
    reply(call),
    { type: "tool_started", call },
    egress("x"),
    egress("x"),
    result,
    egress("x", false),
  ]);
  expect(steps).toMatchObject([
    { kind: "call", usage, ms: 300, traffic: [{ host: "x", count: 2 }] },
    { kind: "network", traffic: [{ allowed: false, count: 1 }] },
  ]);
  expect(traffic).toHaveLength(2);
});

test("whatever comes between deltas, a reply replaces them and nothing else", () => {
  const between = fc.constantFrom(delta("draft"), delta("draft", "thought"), egress("x"), egress("y", false), {
    type: "notice",
    code: "sandbox",
    message: "notice",
  });
  fc.assert(
    fc.property(fc.array(fc.array(between)), (turns) => {
      const events = turns.flatMap((turn, index) => [...turn, reply({ type: "text", text: `reply ${index}` })]);
      const { steps } = fold(events);
      const texts = events.flatMap(({ message, parts }) => message ?? parts?.[0].text ?? []);
      expect(steps.flatMap(({ text }) => text ?? [])).toEqual(texts);
      expect(steps.map(({ index }) => index)).toEqual([...steps.keys()]);
      const counted = steps.flatMap(({ traffic = [] }) => traffic).reduce((sum, { count }) => sum + count, 0);
      expect(counted).toBe(events.filter(({ type }) => type === "egress").length);
    }),
    { seed: 1 },
  );
});
