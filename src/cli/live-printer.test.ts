import fc from "fast-check";
import { expect, test } from "vitest";
import { PlainStream } from "./live-printer.ts";

function streamed(pieces) {
  const stream = new PlainStream();
  return [...pieces.map((piece) => stream.push(piece)), stream.end()];
}

test("no split of any text lets a control character through", () => {
  const unit = fc.constantFrom(..."\x1b\x1b\x9b\x9d\x07\r\b\u202e[];2Ja\\\n");
  const property = fc.property(fc.array(fc.string({ unit })), (pieces) => {
    expect(streamed(pieces).join("")).toMatch(/^[ -~\n]*$/);
  });
  fc.assert(property, { seed: 1 });
});

test("a sequence or character that is split anywhere leaves no litter", () => {
  const text = "a\x1b[1;31mb\x1b]0;title\x07c\x1b[2J😀";
  const splits = Array.from({ length: text.length }, (_, at) => [text.slice(0, at), text.slice(at)]);
  for (const pieces of [...splits, text.split("")]) {
    const written = Buffer.concat(streamed(pieces).map((piece) => Buffer.from(piece)));
    expect(written.toString()).toBe("abc😀");
  }
});
