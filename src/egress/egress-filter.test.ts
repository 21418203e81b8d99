import { text } from "node:stream/consumers";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { startEgress } from "../../test/support/egress.ts";
import { placeholderOf } from "./secrets.ts";

const TOKEN = 'tok/4f9a+1c7e"2b8d&4e60';
const STARS = "*".repeat(TOKEN.length);
const bearer = (token = TOKEN) => ({ kind: "header", name: "Authorization", prefix: "Bearer", token });
const base64 = (value) => Buffer.from(value).toString("base64");
const withCredential = (options) =>
  startEgress({
    allowlist: [{ domain: "api.test", credential: "key" }, { domain: "*" }],
    secrets: { key: bearer() },
    ...options,
  });

describe("a rule's secrets", () => {
  test("the credential applies first and transform wins, in both of its shapes", async () => {
    const allowlist = [
      { domain: "api.test", credential: "key", transform: { "X-One": "1" } },
      { domain: "other.test", credential: "key", transform: [{ authorization: "mine" }, { "X-Two": "2" }] },
    ];
    const net = await withCredential({ allowlist });
    await net.curl("https://api.test/", "https://other.test/");
    expect(net.origin.requests.map(({ headers }) => headers)).toMatchObject([
      { authorization: `Bearer ${TOKEN}`, "x-one": "1" },
      { authorization: "mine", "x-two": "2" },
    ]);
  });

  test("a rotation applies to the next request, and a deleted credential stops it", async () => {
    const secrets = { key: bearer("first-token") };
    const net = await withCredential({ secrets });
    await net.curl("https://api.test/");
    secrets.key = { kind: "header", name: "X-Key", prefix: "", token: "second-token" };
    await net.curl("https://api.test/");
    delete secrets.key;
    expect(await net.curl("https://api.test/")).toMatch(/No credential key.*\[403]/s);
    expect(net.origin.requests.map(({ headers }) => headers.authorization ?? headers["x-key"])).toEqual([
      "Bearer first-token",
      "second-token",
    ]);
  });

  test("none is sent over plain HTTP or to another port", async () => {
    const net = await withCredential();
    await net.curl("http://api.test/", "https://api.test:8443/", "http://api.test:443/");
    await net.session.fetch("https://api.test:8443/");
    const requests = [...net.plainOrigin.requests, ...net.origin.requests];
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined, undefined]);
  });

  test("a host that the operator declared gets them over plain HTTP", async () => {
    const net = await withCredential({ internalHosts: ["api.test=10.0.0.5:80"] });
    await net.curl("http://api.test/", "http://api.test:81/");
    expect(net.plainOrigin.requests.map(({ headers }) => headers.authorization)).toEqual([
      `Bearer ${TOKEN}`,
      undefined,
    ]);
  });

  test("a redirect takes none to the other host", async () => {
    const handler = ({ url }, response) =>
      response.writeHead(url === "/" ? 302 : 200, { location: "https://other.test/b" }).end();
    const net = await withCredential({ handler });
    await net.curl("-L", "https://api.test/");
    await net.session.fetch("https://api.test/");
    expect(net.origin.requests.map(({ headers }) => Boolean(headers.authorization))).toEqual([
      true,
      false,
      true,
      false,
    ]);
  });

  test("one GitHub token serves the API, git and gh", async () => {
    const allowlist = ["github.com", "api.github.com"].map((domain) => ({ domain, credential: "key" }));
    const net = await withCredential({ allowlist, secrets: { key: bearer("ghp_0123456789") } });
    await net.curl("-H", `Authorization: token ${net.session.variables.GH_TOKEN}`, "https://api.github.com/user");
    await net.curl("https://github.com/acme/app.git/info/refs?service=git-upload-pack");
    expect(net.origin.requests.map(({ headers }) => headers.authorization)).toEqual([
      "Bearer ghp_0123456789",
      `Basic ${base64("x-access-token:ghp_0123456789")}`,
    ]);
    expect(net.session.variables.GH_TOKEN).toMatch(/^placeholder/);
    expect((await withCredential()).session.variables).toEqual({});
  });
});

describe("echoes", () => {
  test("are masked in the status line, headers and body, for the sandbox and for fetch", async () => {
    const handler = ({ headers: { authorization } }, response) => {
      response.writeHead(401, authorization, { "x-seen": authorization }).write(authorization.slice(0, 12));
      setTimeout(
        () => response.end(`${authorization.slice(12)} ${JSON.stringify(TOKEN)} ${encodeURIComponent(TOKEN)}`),
        20,
      );
    };
    const net = await withCredential({ handler });
    const answer = await net.curl("-i", "https://api.test/");
    expect(answer).toContain(`x-seen: Bearer ${STARS}`);
    expect(answer).not.toMatch(/4f9a|4e60/);
    expect(await (await net.session.fetch("https://api.test/")).text()).toMatch(/^Bearer \*+ "\*+" \*+$/);
    expect(JSON.stringify(net.decisions)).not.toContain("4f9a");
  });

  test.each([
    ["gzip", gzipSync, `${STARS} [200]`],
    ["br", brotliCompressSync, `${STARS} [200]`],
    ["zstd", Buffer.from, expect.stringMatching(/cannot be searched.*\[502]/s)],
  ])("in an answer that is %s although identity was asked for", async (encoding, compress, expected) => {
    const handler = (_, response) => response.writeHead(200, { "content-encoding": encoding }).end(compress(TOKEN));
    const net = await withCredential({ handler });
    expect(await net.curl("--compressed", "https://api.test/")).toEqual(expected);
    expect(net.origin.requests[0].headers["accept-encoding"]).toBe("identity");
  });

  test("cannot be asked for in ranges or with TRACE", async () => {
    const net = await withCredential();
    await net.curl("-r", "0-3", "https://api.test/");
    expect(await net.curl("-X", "TRACE", "https://api.test/")).toContain("[403]");
    await net.curl("-H", "Range: items=0-9", "https://api.test/");
    expect(net.origin.requests.map(({ headers }) => headers.range)).toEqual([undefined, "items=0-9"]);
  });

  test("a Basic password is masked alone, also in a later answer, and an Accept value never is", async () => {
    const transform = { Authorization: `Basic ${base64(`x-oauth-basic:${TOKEN}`)}`, Accept: "application/json" };
    const allowlist = [{ domain: "api.test", paths: ["/in"], transform }, { domain: "api.test" }];
    const net = await startEgress({ allowlist, handler: (_, response) => response.end(`application/json ${TOKEN}`) });
    expect(await net.curl("https://api.test/in", "https://api.test/out")).toBe(
      `application/json ${STARS} [200]`.repeat(2),
    );
  });
});

describe("placeholders", () => {
  const HELD = placeholderOf("var");
  const start = async (locations) => {
    const bodies = [];
    const handler = (request, response) =>
      text(request).then(
        (body) => bodies.push(body) && response.end(body.slice(-60)),
        () => {},
      );
    const secrets = { var: { kind: "placeholder", value: TOKEN, locations, trustedDomains: ["*.wild.test"] } };
    const allowlist = [{ domain: "*" }, { domain: "other.test", methods: ["GET"] }];
    return { ...(await startEgress({ allowlist, secrets, placeholders: ["var"], handler })), bodies };
  };

  test("are swapped in each listed place, encoded to suit it", async () => {
    const net = await start(["header", "query", "body"]);
    const url = `https://a.wild.test/?key=${HELD}`;
    const answer = await net.curl("-H", `X-Key: ${HELD}`, "-u", `me:${HELD}`, "--json", `{"k":"${HELD}"}`, url);
    const [seen] = net.origin.requests;
    expect(seen.headers).toMatchObject({ "x-key": TOKEN, authorization: `Basic ${base64(`me:${TOKEN}`)}` });
    expect(new URL(seen.url, url).searchParams.get("key")).toBe(TOKEN);
    expect(JSON.parse(net.bodies[0])).toEqual({ k: TOKEN });
    expect(answer).toMatch(/^{"k":"\*+"} \[200]$/);
    expect(net.decisions).toMatchObject([{ path: "/", injected: true }]);
  });

  test("are swapped throughout a body that is too large to hold", async () => {
    const net = await start(["body"]);
    await net.upload(
      `${HELD}_.`.repeat(60_000),
      "-H",
      "Content-Type: text/plain",
      "--data-binary",
      "@-",
      "https://a.wild.test/",
    );
    expect(net.bodies[0] === `${TOKEN}_.`.repeat(60_000)).toBe(true);
  });

  test.each([
    ["another place", [`https://a.wild.test/?key=${HELD}`], "may not be sent in the query"],
    ["the path", [`https://a.wild.test/${HELD}`], "may not be sent in the path"],
    ["a small body", ["-d", HELD, "https://a.wild.test/"], "may not be sent in the body"],
    ["a streamed body", ["-T", "-", "https://a.wild.test/"], "may not be sent in the body"],
    ["another host", ["-H", `X-Key: ${HELD}`, "https://other.test/"], "trusted_domains"],
    ["plain HTTP", ["-H", `X-Key: ${HELD}`, "http://a.wild.test/"], "only over HTTPS"],
  ])("are refused in %s", async (_, args, reason) => {
    const net = await start(["header"]);
    expect(await net.upload(HELD, ...args)).toMatch(new RegExp(`${reason}.*\\[403]`, "s"));
    expect(net.bodies).toEqual([]);
    expect(net.decisions.at(-1).allowed).toBe(false);
  });

  test("stay as they are in a tunnel, and when the environment does not hold them", async () => {
    const net = await start(["header"]);
    await net.curl("-H", `X-Key: ${HELD}`, "https://api.test/");
    await net.curl("-H", `X-Key: ${placeholderOf("another")}`, "https://a.wild.test/");
    expect(net.origin.requests.map(({ headers }) => headers["x-key"])).toEqual([HELD, placeholderOf("another")]);
  });
});
