import { posix } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { rulesOf } from "../protocol/environment.ts";
import { Ceiling } from "./ceiling.ts";
import { checkRules } from "./check-rules.ts";
import { prefixDepth } from "./paths.ts";
import { Policy } from "./policy.ts";
import { matchesHost } from "./rules.ts";
import { normalizeHost } from "./target.ts";

const SEEDED = { seed: 7, numRuns: 500 };
const hosts = fc
  .array(fc.constantFrom("a", "b", "ab"), { minLength: 1, maxLength: 3 })
  .map((labels) => labels.join("."));
const patterns = fc.oneof(
  hosts,
  hosts.map((host) => `*.${host}`),
  fc.constant("*"),
);
const covers = (pattern, host) => (pattern.startsWith("*") ? host.endsWith(pattern.slice(1)) : pattern === host);

test("only an absent allowlist opens the network", () => {
  expect([undefined, {}].map(rulesOf)).toEqual([[{ domain: "*" }], [{ domain: "*" }]]);
  expect(["disabled", { allowlist: "disabled" }, { allowlist: [] }].map(rulesOf)).toEqual([[], [], []]);
});

test.each([
  ["Example.COM.", "example.com", true],
  ["bücher.example", "xn--bcher-kva.example", true],
  ["*.example.com", "a.b.EXAMPLE.com.", true],
  ["*.example.com", "example.com", false],
  ["*.example.com", "badexample.com", false],
  ["example.com", "example.com@other.test", false],
  ["8.8.8.8", "0x08080808", true],
  ["[2606:2800:0::1]", "2606:2800::1", true],
])("%s against %s is %s", (pattern, host, expected) => expect(matchesHost(pattern, host)).toBe(expected));

test("a normalised name stays the same when it is normalised again or put in a URL", () => {
  const texts = fc.string({ unit: fc.constantFrom(..."aZ01x.-_:[]@/%ß。①\t\u00ad"), maxLength: 8 });
  const property = fc.property(texts, (text) => {
    const host = normalizeHost(text);
    if (host === undefined) return;
    expect(normalizeHost(host)).toBe(host);
    if (!host.includes(":")) expect(new URL(`https://${host}/`).hostname).toBe(host);
  });
  fc.assert(property, { ...SEEDED, numRuns: 5000 });
});

test("the most specific pattern wins in any order, and nothing passes the ceiling", () => {
  const property = fc.property(fc.array(patterns), fc.array(patterns), hosts, (domains, ceiling, host) => {
    const decide = () =>
      new Policy(
        domains.map((domain) => ({ domain })),
        new Ceiling(ceiling),
      ).allowRequest(host, "GET", "/");
    const matching = domains.filter((domain) => covers(domain, host)).sort((a, b) => b.length - a.length);
    if (matching.length === 0 || !ceiling.some((pattern) => covers(pattern, host))) expect(decide).toThrow("blocked");
    else expect(decide().domain).toBe(matching.includes(host) ? host : matching[0]);
  });
  fc.assert(property, SEEDED);
});

test("among the rules of one domain, the longest prefix wins and then the one that lists methods", () => {
  const rules = [{}, { methods: ["POST"] }, { paths: ["/a"] }, { paths: ["/z", "/a/b/"], methods: ["GET"] }].map(
    (rule) => ({ domain: "h", ...rule }),
  );
  const policy = new Policy(rules, new Ceiling());
  const requests = ["GET /", "POST /ab", "POST /a/b", "GET /a/%62/c", "GET /a/b/../c"];
  expect(requests.map((line) => rules.indexOf(policy.allowRequest("h", ...line.split(" "))))).toEqual([0, 1, 2, 3, 0]);
});

test("a path that matches a prefix stays below it, however a server reads it", () => {
  const pieces = fc.constantFrom(
    "/",
    "/",
    "a",
    "b",
    ".",
    "..",
    "%2e",
    "%2E%2e",
    "%2f",
    "%5c",
    "\\",
    ";x",
    "%252e",
    "%252f",
  );
  const property = fc.property(fc.array(pieces, { maxLength: 8 }), (parts) => {
    const path = `/a${parts.join("")}`;
    if (prefixDepth("/a", path) < 0) return;
    for (const decoded of [path, decodeURIComponent(path), decodeURIComponent(decodeURIComponent(path))]) {
      for (const read of [decoded, decoded.replaceAll("\\", "/").replace(/;[^/]*/g, "")]) {
        expect(`${posix.normalize(read)}/`).toMatch(/^\/a\//);
      }
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 5000 });
});

test("encoded slashes and other alphabets work below and in a prefix", () => {
  expect(prefixDepth("/npm", "/npm/@scope%2fname")).toBe(1);
  expect(prefixDepth("/projects/acme%2Fapp", "/projects/acme%2fapp/issues")).toBe(2);
  expect(prefixDepth("/projects/acme", "/projects/acme%2Fapp")).toBe(-1);
  expect(prefixDepth("/wiki/Köln", "/wiki/K%C3%B6ln")).toBe(2);
});

test.each([
  [{ domain: "https://api.test/v1" }, 'Write "api.test"'],
  [{ domain: "api.test:8443" }, 'Write "api.test"'],
  [{ domain: "10.0.0.0/8" }, "ranges are not supported"],
  [{ domain: "api.*.test" }, "*.example.com"],
  [{ domain: "*api.test" }, "*.example.com"],
  [{ domain: "" }, "not a host pattern"],
  [{ domain: "api.example" }, "BERTH_EGRESS_CEILING"],
  [{ domain: "*", credential: "key" }, "any host"],
  [{ domain: "*", transform: { "X-Key": "hidden" } }, "any host"],
  [{ transform: { "Authorization: hidden": "" } }, "not a header name"],
  [{ transform: [{ "X-Key": "hidden\r\nX: y" }] }, "line break"],
  [{ transform: { HOST: "hidden" } }, "sets HOST itself"],
  [{ transform: { "Content-Length": "1" } }, "sets Content-Length itself"],
  [{ methods: [] }, "methods is empty"],
  [{ methods: ["GET,POST"] }, "not a method"],
  [{ paths: [] }, "paths is empty"],
  ...["repos", "/repos/*", "/a/../b", "/a?b"].map((path) => [{ paths: [path] }, "not a path prefix"]),
])("the rule %j is a 400", (rule, fix) => {
  const check = () => checkRules([{ domain: "*" }, { domain: "api.test", ...rule }], new Ceiling(["*.test"]));
  expect(check).toThrow(expect.objectContaining({ status: 400, message: expect.stringContaining(fix) }));
  expect(check).toThrow(/^network\.allowlist\[1]: (?!.*hidden)/);
});

test("a wildcard wider than the ceiling, and a public header for every host, are accepted", () => {
  expect(() =>
    checkRules([{ domain: "*", transform: { "User-Agent": "bot" } }], new Ceiling(["a.test"])),
  ).not.toThrow();
});
