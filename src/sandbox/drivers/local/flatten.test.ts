import fc from "fast-check";
import { expect, test } from "vitest";
import { chooseRange, FLATTEN_ABOVE, KEPT_ON_TOP, MAX_MOUNTABLE } from "./flatten.ts";

test("a large bottom layer is not copied for the sake of small ones", () => {
  expect(chooseRange([1_000_000, ...Array(FLATTEN_ABOVE).fill(8)]).start).toBe(1);
});

test("the range always shortens the chain, can be mounted, and spares the newest layers", () => {
  const chains = fc.array(fc.nat(), { minLength: FLATTEN_ABOVE + 1, maxLength: 400, size: "max" });
  const check = (sizes: number[]) => {
    const { start, end } = chooseRange(sizes);
    expect(end - start).toBeGreaterThan(1);
    expect(end).toBeLessThanOrEqual(Math.min(MAX_MOUNTABLE, sizes.length - KEPT_ON_TOP));
  };
  const halving = Array.from({ length: FLATTEN_ABOVE + 1 }, (_, index) => 3 ** -index);
  fc.assert(fc.property(chains, check), { seed: 1, examples: [[halving]] });
});
