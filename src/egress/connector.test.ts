import { createServer } from "node:http";
import { connect } from "node:net";
import { describe, expect, test } from "vitest";
import { listen, PUBLIC_ADDRESS, startEgress } from "../../test/support/egress.ts";
import { isPublicAddress } from "./addresses.ts";
import { Egress } from "./egress.ts";
import { proxyFor } from "./upstream-proxy.ts";

const SPELLINGS = `127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. ①②⑦.0.0.1 0 0.0.0.0 10.1.2.3 172.16.0.1
  192.168.1.1 169.254.0.9 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 [::] [::1] [0:0:0:0:0:0:0:1] [::ffff:127.0.0.1]
  [::ffff:a00:1] [::7f00:1] [64:ff9b::a00:1] [64:ff9b:1::1] [2002:7f00:1::] [2001::1] [fc00::1] [fd00::2] [fe80::1]
  [fec0::1] [ff02::1]`.split(/\s+/);

test("no spelling of a private address is dialled", async () => {
  const net = await startEgress();
  for (const host of SPELLINGS) {
    await expect(net.session.fetch(`http://${host}/`), host).rejects.toThrow("private or local");
    expect((await net.tunnel(`${host}:4180`)).answer, host).toMatch(/^HTTP\/1.1 40[03]/);
  }
  expect([net.lookups, net.dials]).toEqual([[], []]);
});

test("public addresses pass, also behind NAT64, unless they are this machine's own", () => {
  for (const address of [PUBLIC_ADDRESS, `::ffff:${PUBLIC_ADDRESS}`, `64:ff9b::${PUBLIC_ADDRESS}`, "2606:2800::1"]) {
    expect(isPublicAddress(address, [])).toBe(true);
    expect(isPublicAddress(address, [PUBLIC_ADDRESS, "2606:2800:0::1"])).toBe(false);
  }
});

test("one private address among a name's addresses refuses it", async () => {
  const net = await startEgress({ resolver: () => [PUBLIC_ADDRESS, "::1"] });
  await expect(net.egress.fetch("https://api.test/")).rejects.toThrow("private or local");
  expect(net.dials).toEqual([]);
});

test("a name that changes its address is dialled only where it was checked", async () => {
  const answers = [[PUBLIC_ADDRESS], ["127.0.0.1"]];
  const net = await startEgress({ resolver: () => answers.shift() });
  expect(await net.curl("https://api.test/")).toBe("hello [200]");
  expect(await net.curl("https://api.test/")).toContain("[403]");
  expect(net.dials).toEqual([`${PUBLIC_ADDRESS}:443`]);
});

test("internal hosts are reached where the operator says, if the allowlist has them", async () => {
  const internalHosts = ["API.test=10.0.0.1:9443", "other.test = fd00::1", "a.wild.test", "github.com=10.0.0.4"];
  const allowlist = [{ domain: "*.test" }];
  const net = await startEgress({ internalHosts, allowlist, resolver: () => ["10.0.0.3"] });
  for (const host of ["api.test", "other.test", "a.wild.test"]) await net.session.fetch(`https://${host}/`);
  await expect(net.session.fetch("https://github.com/")).rejects.toThrow("not in the allowlist");
  await expect(net.egress.fetch("https://10.0.0.1:9443/")).rejects.toThrow("private or local");
  expect(net.dials).toEqual(["10.0.0.1:9443", "fd00::1:443", "10.0.0.3:443"]);
});

test.each(["", "a=", "=10.0.0.1", "a:80", "*.a", "a=10.0.0.1:0", "a=http://b", "a=b=c", "a=10.0.0.1,a=10.0.0.2"])(
  "the internal hosts %j are refused by the setting's name",
  (entries) => expect(() => new Egress({ internalHosts: entries.split(",") })).toThrow(/^BERTH_EGRESS_HOSTS: /),
);

test("the ceiling binds every rule, internal hosts and Berth's own requests", async () => {
  const net = await startEgress({ ceiling: ["*.wild.test"], internalHosts: ["api.test"] });
  expect(await net.curl("https://a.wild.test/")).toBe("hello [200]");
  expect(await net.curl("https://api.test/")).toMatch(/BERTH_EGRESS_CEILING.*\[403]/s);
  await expect(net.egress.fetch("https://other.test/")).rejects.toThrow("BERTH_EGRESS_CEILING");
  expect(net.lookups).toEqual(["a.wild.test"]);
  expect(() => new Egress({ ceiling: ["https://a.test"] })).toThrow(/^BERTH_EGRESS_CEILING: .*Write "a.test"/);
});

describe("an upstream proxy", () => {
  async function start({ login = "me:p%40ss", ...options } = {}) {
    const asked = [];
    const proxy = createServer(({ url, headers }, response) =>
      response.end(`${url} ${headers["proxy-authorization"]}`),
    );
    proxy.on("connect", ({ url, headers }, client) => {
      asked.push(url);
      if (headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`) return client.end("HTTP/1.1 407 No\r\n\r\n");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(connect(net.origin.port, "127.0.0.1").on("error", () => {})).pipe(client);
    });
    const url = `http://${login}@10.0.0.8:3128`;
    const upstreamProxy = { http: url, https: url, bypass: ".wild.test" };
    const net = await startEgress({ upstreamProxy, ports: { 3128: await listen(proxy) }, ...options });
    return { ...net, asked };
  }

  test("carries tunnels, intercepted requests and plain HTTP, but not bypassed or internal hosts", async () => {
    const allowlist = [{ domain: "*" }, { domain: "other.test", transform: { "X-Key": "secret-value" } }];
    const net = await start({ allowlist, internalHosts: ["github.com=10.0.0.4"] });
    const urls = ["api.test", "other.test", "a.wild.test", "github.com"].map((host) => `https://${host}/`);
    expect(await net.curl(...urls)).toBe("hello [200]".repeat(4));
    expect(net.asked).toEqual(["api.test:443", "other.test:443"]);
    expect(net.origin.requests.filter(({ headers }) => headers["proxy-authorization"])).toEqual([]);
    expect(await net.curl("http://api.test/a?b")).toBe(`http://api.test/a?b Basic ${btoa("me:p@ss")} [200]`);
  });

  test("is left the public names that do not resolve here, and is never asked for a private one", async () => {
    const net = await start({
      resolver: (host) => (host === "other.test" ? ["10.0.0.1"] : Promise.reject(new Error())),
    });
    await net.egress.fetch("https://api.test/");
    for (const host of ["other.test", "127.0.0.1", "intranet", "db.internal", "a.localhost"]) {
      await expect(net.egress.fetch(`https://${host}/`)).rejects.toThrow("private or local");
    }
    expect(net.asked).toEqual(["api.test:443"]);
  });

  test("that refuses is named, without its password", async () => {
    const net = await start({ login: "me:wrong" });
    await expect(net.egress.fetch("https://api.test/")).rejects.toThrow(
      /^Could not reach api.test: the upstream proxy answered 407$/,
    );
  });

  test.each([
    ["*", "a.test", true],
    ["b.test, A.test", "x.a.test", true],
    ["*.a.test", "x.a.test", true],
    ["a.test", "xa.test", false],
    ["a.test:8443", "a.test", false],
    ["93.184.0.0/16,::1", PUBLIC_ADDRESS, true],
    ["fd00::/8", PUBLIC_ADDRESS, false],
  ])("NO_PROXY=%s for %s bypasses it: %s", (bypass, host, expected) => {
    expect(proxyFor({ host, port: 443, tls: true }, { https: "proxy.test:3128", bypass }) === undefined).toBe(expected);
  });
});
