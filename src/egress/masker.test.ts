import fc from "fast-check";
import { expect, test } from "vitest";
import { maskFrames } from "./mask-frames.ts";
import { Masker, variantsOf } from "./masker.ts";

const SEEDED = { seed: 11, numRuns: 500 };
const cuts = fc.array(fc.nat(200));

function cut(data, places) {
  const ends = [...places.map((place) => place % (data.length + 1)).sort((a, b) => a - b), data.length];
  return ends.map((end, index) => data.subarray(ends[index - 1] ?? 0, end));
}

test("however the data is cut, exactly the bytes of every occurrence are masked, overlapping ones too", () => {
  const word = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom("a", "b"), minLength, maxLength, size: "max" });
  const property = fc.property(fc.array(word(2, 6), { maxLength: 3 }), word(0, 60), cuts, (secrets, text, places) => {
    const expected = [...text];
    for (const secret of secrets) {
      for (let at = 0; at < text.length; at++)
        if (text.startsWith(secret, at)) expected.fill("*", at, at + secret.length);
    }
    const masker = new Masker(secrets.map((secret) => Buffer.from(secret)));
    const pieces = cut(Buffer.from(text), places).map((piece) => masker.push(piece));
    expect(Buffer.concat([...pieces, masker.end()]).toString()).toBe(expected.join(""));
  });
  fc.assert(property, SEEDED);
});

test("a secret is masked inside any text that was encoded whole", () => {
  const encoders = [
    JSON.stringify,
    encodeURIComponent,
    (text) => new URLSearchParams({ text }).toString(),
    ...["base64", "base64url", "hex"].map((encoding) => (text) => Buffer.from(text).toString(encoding)),
  ];
  const property = fc.property(fc.string({ minLength: 12 }), fc.string(), fc.string(), (secret, before, after) => {
    for (const encode of encoders) {
      const masked = new Masker(variantsOf([secret])).end(Buffer.from(encode(before + secret + after)));
      expect(masked.toString()).toContain("*".repeat(secret.length));
    }
  });
  fc.assert(property, SEEDED);
});

test("only what could begin a secret is held back", () => {
  const masker = new Masker(variantsOf(["secret-value", "v2"]));
  expect(masker.push(Buffer.from("data: v2\n\n")).toString()).toBe("data: v2\n\n");
  expect(masker.push(Buffer.from("a secr")).toString()).toBe("a ");
});

test("a WebSocket message is masked across its fragments, with pings between them", async () => {
  const message = Buffer.from("one secret-value, and half a secret");
  const frame = (first, payload) => Buffer.concat([Buffer.from([first, payload.length]), payload]);
  const property = fc.asyncProperty(cuts, cuts, async (fragmentCuts, chunkCuts) => {
    const fragments = cut(message, fragmentCuts);
    const frames = fragments.flatMap((payload, index) => [
      frame(0x89, Buffer.from("secret-value")),
      frame((index === 0 ? 1 : 0) | (index === fragments.length - 1 ? 0x80 : 0), payload),
    ]);
    const out = [];
    for await (const one of maskFrames(cut(Buffer.concat(frames), chunkCuts), variantsOf(["secret-value"])))
      out.push(one);
    const data = out.filter(([first]) => first !== 0x89);
    expect(data.map((one) => one.subarray(2)).join("")).toBe("one ************, and half a secret");
    expect(data.map(([first]) => first).join()).toMatch(/^(129|1,(0,)*128)$/);
    expect(out.filter(([first]) => first === 0x89)).toEqual(fragments.map(() => frame(0x89, Buffer.alloc(12, "*"))));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 200 });
});

test.each([
  [126, [0x82, 126, 0, 126]],
  [65_536, [0x82, 127, 0, 0, 0, 0, 0, 1, 0, 0]],
])("a frame of %i bytes keeps its length", async (length, header) => {
  const frame = Buffer.concat([Buffer.from(header), Buffer.alloc(length)]);
  expect((await maskFrames([frame], []).next()).value.equals(frame)).toBe(true);
});

test.each([
  ["with its padding cut", "padded-secret ", "padded-secret"],
  ["read as Latin-1", "pässword-secret", "pÃ¤ssword-secret"],
  ["in JSON that is all ASCII", "pässword-secret", "p\\u00e4ssword-secret"],
  ["both at once", "pässword-secret", "p\\u00c3\\u00a4ssword-secret"],
  ["in Python's HTML", `it's-"secret"`, "it&#x27;s-&quot;secret&quot;"],
  ["in Go's HTML", `it's-"secret"`, "it&#39;s-&#34;secret&#34;"],
])("a secret is masked when it comes back %s", (_, secret, echo) => {
  expect(new Masker(variantsOf([secret])).end(Buffer.from(echo)).toString()).toMatch(/^\*+$/);
});
