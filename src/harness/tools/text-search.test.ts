import fc from "fast-check";
import { expect, it } from "vitest";
import { TextSearch } from "./text-search.ts";

const text = (minLength = 0, maxLength = 30) =>
  fc.string({ unit: fc.constantFrom("a", "b", "\n", "é", "$&"), minLength, maxLength });
const crlf = (value: string) => value.replaceAll("\n", "\r\n");
const edit = (file: string, from: string, to: string) => new TextSearch(Buffer.from(file), from).replace(to).toString();

it("replaces as split and join do, and gives the same in a CRLF file", () => {
  fc.assert(
    fc.property(text(), text(1, 3), text(), (body, from, to) => {
      const file = `\ufefffirst\n${body}`;
      const expected = file.split(from).join(to);
      expect(edit(file, from, to)).toBe(expected);
      expect(edit(crlf(file), from, to)).toBe(crlf(expected));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

it("leaves the other lines of a mixed file alone", () => {
  expect(edit("a\r\nb\nc\r\n", "b", "x\ny")).toBe("a\r\nx\ny\nc\r\n");
});

it("takes a text with a carriage return literally", () => {
  expect(edit("a\r\nb\r\n", "\r\n", "\n")).toBe("a\nb\n");
});
