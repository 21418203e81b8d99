import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText } from "./decode-text.ts";

const bytes = (text) => Buffer.from(text, "latin1");

test.each([
  ["the header", bytes("\x93\xfa\x96\x7b"), 'text/plain; Charset="Shift_JIS"', "日本"],
  ["a meta tag", bytes("<meta charset=windows-1251>\xcc\xe8\xf0"), "text/html", "Мир"],
  ["http-equiv", bytes('<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=koi8-r">\xed'), "", "М"],
  ["an XML declaration", bytes('<?xml version="1.0" encoding="ISO-8859-2"?>\xa3'), "text/xml", "Ł"],
  ["the header before a meta tag", Buffer.from("<meta charset=latin1>é"), "text/html; charset=utf-8", ">é"],
  ["a byte order mark before the header", Buffer.from("\ufeffé", "utf16le"), "text/plain; charset=latin1", "é"],
  ["Latin-1 as browsers do", bytes("\x93\x80\x94"), "text/plain; charset=iso-8859-1", "“€”"],
  ["undeclared bytes that are not UTF-8", bytes("caf\xe9 au lait"), "text/plain", "café au lait"],
  ["undeclared bytes that end in an accent", bytes("caf\xe9"), "text/plain", "café"],
  ["past an unknown label", Buffer.from("é"), "text/plain; charset=none", "é"],
  ["past a meta tag that claims UTF-16", Buffer.from("<meta charset=utf-16>é"), "text/html", ">é"],
  ["past a tag that plain text quotes", Buffer.from("Use <meta charset=latin1> é"), "text/plain", " é"],
])("decodes by %s", (_, input, contentType, ending) => {
  expect(decodeText(input, contentType).slice(-ending.length)).toBe(ending);
});

test("undeclared UTF-8 that the size limit cut anywhere gives a prefix of the text", () => {
  const property = fc.property(fc.string({ unit: "grapheme" }), fc.nat(40), (rest, cut) => {
    const text = `é ${rest}`;
    expect(text.startsWith(decodeText(Buffer.from(text).subarray(0, cut + 2), "text/plain"))).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});
