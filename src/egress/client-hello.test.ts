import { Duplex } from "node:stream";
import { connect } from "node:tls";
import fc from "fast-check";
import { expect, test } from "vitest";
import { detectProtocol } from "./client-hello.ts";

const SEEDED = { seed: 5, numRuns: 200 };

/** The first record of a real TLS client. */
function helloFor(servername) {
  return new Promise((resolve) => {
    connect({ servername, socket: new Duplex({ read() {}, write: (chunk) => resolve(Buffer.from(chunk)) }) });
  });
}

const hello = await helloFor("api.test");

test("the name is found however the hello is split into records, and not before the last byte", () => {
  const property = fc.property(fc.array(fc.integer({ min: 1, max: 80 })), fc.nat(), (sizes, cut) => {
    let rest = hello.subarray(5);
    const records = [...sizes, rest.length].flatMap((size) => {
      const fragment = rest.subarray(0, size);
      rest = rest.subarray(size);
      return fragment.length ? [Buffer.from([22, 3, 1, fragment.length >> 8, fragment.length & 255]), fragment] : [];
    });
    const data = Buffer.concat(records);
    expect(detectProtocol(data)).toEqual({ kind: "tls", serverName: "api.test" });
    expect(detectProtocol(data.subarray(0, cut % data.length))).toBeUndefined();
  });
  fc.assert(property, SEEDED);
});

test("a damaged hello never throws, and any name read from it is in it", () => {
  const damage = fc.array(fc.tuple(fc.nat(hello.length - 1), fc.nat(255)), { maxLength: 6 });
  const property = fc.property(damage, (changes) => {
    const data = Buffer.from(hello);
    for (const [at, byte] of changes) data[at] = byte;
    expect(data.toString("latin1")).toContain(detectProtocol(data)?.serverName ?? "");
  });
  fc.assert(property, { ...SEEDED, numRuns: 2000 });
});

test("a hello with no name, another protocol and an oversized hello are told apart", async () => {
  expect(detectProtocol(await helloFor(undefined))).toEqual({ kind: "tls" });
  expect(detectProtocol(Buffer.from("G"))).toEqual({ kind: "other" });
  expect(detectProtocol(Buffer.from([22, 3, 1, 0, 4, 1, 255, 255, 255]))).toEqual({ kind: "malformed" });
});
