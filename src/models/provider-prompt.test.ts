import fc from "fast-check";
import { expect, test } from "vitest";
import { call, IMAGE, result, said, user } from "../../test/support/mock-provider-wire.ts";
import { toPrompt } from "./provider-prompt.ts";

const text = fc.oneof(fc.constantFrom("", " \n"), fc.string());
const content = fc.array(fc.oneof(text, fc.constant(IMAGE)), { maxLength: 3 });
const exchange = fc.oneof(
  content.map((parts) => [user(...parts)]),
  fc.tuple(text, text).map(([thought, answer]) => [said({ type: "thought", text: thought }, answer)]),
  fc.tuple(fc.string(), content).map(([id, parts]) => [said(call(id)), result(id, ...parts)]),
);
const history = fc.array(exchange).map((exchanges) => exchanges.flat());
const style = fc.record({
  provider: fc.constant("anthropic"),
  toolImages: fc.constantFrom("inside", "after", "left-out"),
});
const prompt = (messages, style) => toPrompt({ system: "", tools: [], messages }, style);

test("no message or text is empty, whatever the history", () => {
  const property = fc.property(history, style, (messages, style) => {
    for (const { content } of prompt(messages, style)) {
      expect(content).not.toEqual([]);
      for (const part of content)
        expect(part.text ?? part.output?.value ?? "other").not.toSatisfy((value) => !String(value).trim());
    }
  });
  fc.assert(property, { seed: 1 });
});

test("a request is the start of every later one, and the history is left as it was", () => {
  const property = fc.property(history, history, style, (before, after, style) => {
    const stored = JSON.stringify(before);
    const first = prompt(before, style);
    expect(prompt([...before, said("Reply"), ...after], style).slice(0, first.length)).toEqual(first);
    expect(JSON.stringify(before)).toBe(stored);
  });
  fc.assert(property, { seed: 1 });
});
