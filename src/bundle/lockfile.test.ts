import fc from "fast-check";
import { expect, test } from "vitest";
import { formatLock, parseLock } from "./lockfile.ts";

const hash = `sha256:${"0".repeat(64)}`;

test("entries in any order give the same bytes, and read back as they were", () => {
  const entry = fc.record({
    name: fc.constantFrom("a", "pdf-2", "null", "1e3", "é", "constructor"),
    source: fc.string({ minLength: 1 }),
    version: fc.constant("1.10.0"),
    refs: fc.tuple(fc.string()),
    pin: fc.constant("1".repeat(40)),
    hash: fc.constant(hash),
  });
  const property = fc.property(fc.uniqueArray(entry, { selector: ({ name }) => name }), (entries) => {
    const text = formatLock(entries);
    expect(formatLock(entries.toReversed())).toBe(text);
    expect(formatLock(parseLock(text))).toBe(text);
  });
  fc.assert(property, { seed: 6 });
});

test.each([
  ["lock_version: 2\nmore: x", "newer Berth"],
  ["", "Restore it from git"],
  [formatLock([{ name: "../x", source: "s", hash }]), "cannot be read"],
  [formatLock([{ name: "a", source: "s", pin: "--all", hash }]), "skills.a.pin"],
  [formatLock(["s", "t"].map((source) => ({ name: "a", source, hash }))), "twice"],
])("damaged lock %# is refused", (text, message) => {
  expect(() => parseLock(text)).toThrow(message);
});
