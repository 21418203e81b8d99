import fc from "fast-check";
import { expect, it } from "vitest";
import { CappedOutput } from "./capped-output.ts";

it("keeps a head and a tail of whole characters and saves every byte, however the output is split", () => {
  const sizes = fc.integer({ min: 1, max: 40 });
  fc.assert(
    fc.property(fc.string({ unit: "binary", maxLength: 40, size: "max" }), sizes, sizes, (text, maxBytes, step) => {
      const saved: Buffer[] = [];
      const overflow = { add: (chunk: Buffer) => saved.push(Buffer.from(chunk)), finish: () => "Saved." };
      const output = new CappedOutput("stdout", maxBytes, () => overflow);
      const bytes = Buffer.from(text);
      for (let at = 0; at < bytes.length; at += step) output.add(bytes.subarray(at, at + step));
      if (bytes.length <= maxBytes) return void expect(output.finish()).toBe(text);

      const [head, tail] = output.finish().split(`\n[Output cut here: it has ${bytes.length} bytes in all. Saved.]\n`);
      expect([text.startsWith(head), text.endsWith(tail)]).toEqual([true, true]);
      expect(Buffer.byteLength(head + tail)).toBeLessThanOrEqual(maxBytes);
      expect(Buffer.byteLength(head + tail)).toBeGreaterThanOrEqual(maxBytes - 6);
      expect(Buffer.concat(saved)).toEqual(bytes);
    }),
    { seed: 1, numRuns: 500 },
  );
});
