import fc from "fast-check";
import { expect, test } from "vitest";
import { formatReference, originOf, parseReference } from "./reference.ts";

const DIGEST = `sha256:${"a1".repeat(32)}`;

test.each([
  ["oci://r.test/team/a", "oci://r.test/team/a"],
  [" OCI://R.Test:443/a/ ", "oci://r.test/a"],
  ["oci://r.test:5000/a:1.0.0+b5", "oci://r.test:5000/a:1.0.0_b5"],
  [`oci://[::1]:5000/a:1.0.0@${DIGEST}`, `oci://[::1]:5000/a@${DIGEST}`],
])("reads %s", (text, canonical) => {
  expect(formatReference(parseReference(text))).toBe(canonical);
});

test.each([
  ["r.test/a", /Write oci:/],
  ["oci://r.test", /Write oci:/],
  ["oci://r.test/Team/a", /lower-case/],
  ["oci://r.test/a/../b", /lower-case/],
  ["oci://r.test/a:^1.0", /exactly/],
  ["oci://r.test/a@1.0.0", /A digest is/],
  ["oci://me:hunter2@r.test/a", /^(?!.*hunter2).*cannot hold a login/],
])("refuses %s", (text, message) => {
  expect(() => parseReference(text)).toThrow(message);
});

test("what is accepted stays inside its repository's URL", () => {
  const piece = fc.constantFrom("a", "b1", "/", ".", "..", "-", "_", ":", "@", "?", "#", "%2e", "\\", DIGEST);
  const holds = (pieces) => {
    let reference: ReturnType<typeof parseReference>;
    try {
      reference = parseReference(`oci://r.test/a${pieces.join("")}`);
    } catch {
      return;
    }
    const url = `https://r.test/v2/${reference.name}/manifests/${reference.ref}`;
    expect(new URL(url).origin + new URL(url).pathname).toBe(url);
    expect(parseReference(formatReference(reference))).toEqual(reference);
  };
  fc.assert(fc.property(fc.array(piece, { maxLength: 5 }), holds), { seed: 6, numRuns: 1000 });
});

test("only loopback is plain HTTP", () => {
  const hosts = ["localhost:5000", "127.0.0.1:80", "[::1]:5000", "localhost.r.test", "127.0.0.1.r.test", "10.0.0.1"];
  expect(hosts.map((host) => originOf(host).protocol).join("")).toBe("http:http:http:https:https:https:");
});
