import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { Agent, WebSocket } from "undici";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { listen, startEgress } from "../../test/support/egress.ts";
import { HANDSHAKE_TIMEOUT_MS, MAX_CONNECTIONS } from "./proxy-server.ts";

const TOKEN = "tok-4f9a1c7e2b8d4e60";
const TUNNELLED = [{ domain: "api.test" }];
const INTERCEPTED = [{ domain: "api.test", transform: { Authorization: `Bearer ${TOKEN}` } }];
const sha = (data) => createHash("sha256").update(data).digest("hex");

describe.each(["curl", "curlDirect"])("%s", (client) => {
  test("a host that needs nothing added is tunnelled, and no certificate is made", async () => {
    const authority = vi.fn();
    const net = await startEgress({ allowlist: TUNNELLED, authority });
    expect(await net[client]("https://API.test/a?b")).toBe("hello [200]");
    expect(net.decisions).toEqual([{ host: "api.test", port: 443, allowed: true }]);
    expect(authority).not.toHaveBeenCalled();
  });

  test("a header is added, over one kept-alive upstream connection", async () => {
    const net = await startEgress({ allowlist: INTERCEPTED });
    await net[client]("-H", "authorization: mine", "https://api.test/a?key=1");
    expect(await net[client]("https://api.test./b")).toBe("hello [200]");
    expect(net.origin.requests.map(({ headers }) => [headers.host, headers.authorization])).toEqual([
      ["api.test", `Bearer ${TOKEN}`],
      ["api.test", `Bearer ${TOKEN}`],
    ]);
    expect(net.dials).toHaveLength(1);
    const decision = { host: "api.test", port: 443, method: "GET", allowed: true, injected: true };
    expect(net.decisions).toEqual([
      { ...decision, path: "/a" },
      { ...decision, path: "/b" },
    ]);
  });

  test.each(["https", "http"])("a blocked %s request is told why, and its name is never looked up", async (scheme) => {
    const net = await startEgress({ allowlist: INTERCEPTED });
    expect(await net[client](`${scheme}://other.test/`)).toMatch(
      /blocked other\.test.*"domain": "other\.test".*\[403]/s,
    );
    expect([net.lookups, net.dials]).toEqual([[], []]);
    expect(net.decisions).toMatchObject([{ host: "other.test", allowed: false, reason: "it is not in the allowlist" }]);
  });

  test("a name with a private address gets a 403", async () => {
    const net = await startEgress({ resolver: () => ["10.0.0.7"] });
    expect(await net[client]("https://api.test/")).toMatch(/BERTH_EGRESS_HOSTS.*\[403]/s);
    expect(net.dials).toEqual([]);
  });

  test("a request whose Host is another allowed host is refused", async () => {
    const net = await startEgress({ allowlist: [...INTERCEPTED, { domain: "other.test" }] });
    expect(await net[client]("-H", "Host: other.test", "https://api.test/")).toMatch(/another host.*\[403]/s);
    expect(net.origin.requests).toEqual([]);
  });
});

test("plain HTTP inside CONNECT is read, so its Host is checked", async () => {
  const net = await startEgress({ allowlist: TUNNELLED });
  expect(await net.curl("-p", "http://api.test/")).toBe("hello [200]");
  expect(await net.curl("-p", "-H", "Host: other.test", "http://api.test/")).toContain("[403]");
  expect(net.plainOrigin.requests).toHaveLength(1);
});

test("a tunnel whose SNI names another host is closed before the origin hears of it", async () => {
  const net = await startEgress({ allowlist: TUNNELLED });
  const handshakes = vi.fn();
  net.origin.server.on("secureConnection", handshakes);
  const { socket } = await net.tunnel("api.test:443");
  await expect(once(connectTls({ socket, servername: "other.test", ca: net.ca }), "secureConnect")).rejects.toThrow();
  expect(net.decisions.at(-1)).toMatchObject({ allowed: false, reason: "the TLS handshake names another host" });
  expect(handshakes).not.toHaveBeenCalled();
});

test("another port is a plain tunnel, in which the server may speak first and the client may half-close", async () => {
  const echo = createServer({ allowHalfOpen: true }, (socket) => {
    socket.write("banner ");
    socket.pipe(socket);
  });
  const net = await startEgress({ allowlist: INTERCEPTED, ports: { 22: await listen(echo) } });
  const { socket } = await net.tunnel("api.test:22");
  expect(await text(socket.end("reply"))).toBe("banner reply");
  expect((await net.tunnel("other.test:22")).answer).toContain("403 Berth blocked other.test");
});

test("an upstream that cannot be trusted is a 502 that names the cause, and gets no request", async () => {
  const net = await startEgress({ allowlist: INTERCEPTED, extraCertificates: undefined });
  expect(await net.curl("https://api.test/")).toMatch(/Could not reach api\.test: .*certificate.*\[502]/s);
  const misnamed = await startEgress({ allowlist: [{ ...INTERCEPTED[0], domain: "unlisted.test" }] });
  expect(await misnamed.curl("https://unlisted.test/")).toMatch(/does not match.*\[502]/s);
  expect([net.origin.requests, misnamed.origin.requests]).toEqual([[], []]);
});

test("a narrowed rule holds for each request of a connection", async () => {
  const net = await startEgress({
    allowlist: [{ domain: "api.test", methods: ["get"], paths: ["/repos"] }, { domain: "*" }],
  });
  const paths = ["/repos/a", "/repos/../admin", "/repository", "/repos"];
  const answers = await net.curl("--path-as-is", ...paths.map((path) => `https://api.test${path}`));
  expect(answers.match(/\[\d+]/g).join("")).toBe("[200][403][403][200]");
  expect(await net.curl("-d", "x", "https://api.test/repos")).toMatch(/allow GET on \/repos.*\[403]/s);
  expect(await net.curl("-H", "X-HTTP-Method-Override: DELETE", "https://api.test/repos")).toContain("[403]");
  expect(net.origin.requests.map(({ url }) => url)).toEqual(["/repos/a", "/repos"]);
});

test("an offer to switch to HTTP/2 is ignored, and the request is served", async () => {
  const net = await startEgress({ handler: (request, response) => request.pipe(response) });
  expect(await net.curlDirect("--http2", "-d", "body", "http://api.test/", "http://api.test/")).toBe(
    "body [200]body [200]",
  );
  expect(net.plainOrigin.requests[0].headers.upgrade).toBeUndefined();
});

describe.each([
  ["tunnelled", TUNNELLED],
  ["intercepted", INTERCEPTED],
])("%s", (_, allowlist) => {
  test("large bodies pass whole in both directions", async () => {
    const data = randomBytes(4 << 20).toString("hex");
    const net = await startEgress({
      allowlist,
      handler: async (request, response) => response.end(await text(request)),
    });
    expect(sha(await net.upload(data, "-T", "-", "https://api.test/"))).toBe(sha(`${data} [200]`));
    expect(sha(await net.upload(data, "--data-binary", "@-", "https://api.test/"))).toBe(sha(`${data} [200]`));
  });

  test("an event arrives before its stream ends, and a client that leaves ends the upstream's", async () => {
    const closed = vi.fn();
    const net = await startEgress({
      allowlist,
      handler: (_, response) => response.on("close", closed).write("data: 1\n\n"),
    });
    const socket = await net.tlsTo("api.test");
    socket.write("GET / HTTP/1.1\r\nHost: api.test\r\n\r\n");
    let seen = "";
    socket.on("data", (chunk) => (seen += chunk));
    await vi.waitFor(() => expect(seen).toContain("data: 1\n\n"), 5000);
    socket.destroy();
    await vi.waitFor(() => expect(closed).toHaveBeenCalled(), 10_000);
  });

  test("a client that does not read holds the origin back", async () => {
    let sent = 0;
    const handler = async (_, response) => {
      for (const chunk = Buffer.alloc(1 << 20); sent < 256; sent++)
        if (!response.write(chunk)) await once(response, "drain");
    };
    const net = await startEgress({ allowlist, handler });
    (await net.tlsTo("api.test")).on("error", () => {}).write("GET / HTTP/1.1\r\nHost: api.test\r\n\r\n");
    let before;
    do {
      before = sent;
      await new Promise((resolve) => setTimeout(resolve, 300));
    } while (sent === 0 || sent !== before);
    expect(sent).toBeLessThan(64);
  });

  test("a download that the origin cuts short fails at the client", async () => {
    const net = await startEgress({
      allowlist,
      handler: (_, response) => response.write("part", () => response.destroy()),
    });
    expect(await net.curl("https://api.test/")).toMatch(/curl: \((18|52|56)\)/);
  });

  test("a WebSocket passes", async () => {
    const net = await startEgress({ allowlist });
    net.origin.server.on("upgrade", ({ headers }, socket) => {
      const accept = createHash("sha1").update(`${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`);
      socket.write("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n");
      socket.write(`Sec-WebSocket-Accept: ${accept.digest("base64")}\r\n\r\n`);
      const reply = Buffer.from(`${headers.authorization} tok`);
      socket.once("data", () => socket.write(Buffer.concat([Buffer.from([0x81, reply.length]), reply])));
    });
    const dispatcher = new Agent({
      connect: (_, done) => net.tlsTo("api.test").then((socket) => done(null, socket), done),
    });
    const socket = new WebSocket("wss://api.test/live", { dispatcher });
    await once(socket, "open");
    socket.send("hi");
    const [{ data }] = await once(socket, "message");
    expect(data).toBe(allowlist === TUNNELLED ? "undefined tok" : `Bearer ${"*".repeat(TOKEN.length)} tok`);
  });

  test("closing the session ends its connections", async () => {
    const net = await startEgress({ allowlist });
    const socket = await net.tlsTo("api.test");
    net.session.close();
    await new Promise((resolve) =>
      socket
        .on("error", () => {})
        .resume()
        .on("close", resolve),
    );
    await expect(net.tlsTo("api.test")).rejects.toThrow();
    await expect(net.session.fetch("https://api.test/")).rejects.toThrow("closed");
  });
});

test("headers past the limit are refused", async () => {
  const net = await startEgress();
  expect(await net.curl("-H", `X-Big: ${"a".repeat(70_000)}`, "http://api.test/")).toContain("[431]");
});

test("connections past the limit are closed, and silent ones make room when their time is up", async () => {
  const net = await startEgress();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const clients = Array.from({ length: MAX_CONNECTIONS + 1 }, () => new PassThrough());
  for (const [index, client] of clients.entries()) net.session.accept(client, index % 2 ? "https" : "proxy");
  expect(clients.filter((client) => client.destroyed)).toEqual([clients.at(-1)]);
  expect(net.decisions).toMatchObject([{ allowed: false }]);
  vi.advanceTimersByTime(HANDSHAKE_TIMEOUT_MS);
  vi.useRealTimers();
  expect(await net.curl("https://api.test/")).toBe("hello [200]");
});

test.each(["proxy", "http", "https"])(
  "text that is not HTTP or TLS at the %s listener only ends that connection",
  async (listener) => {
    const net = await startEgress();
    const socket = connect(net.listeners[listener], "127.0.0.1").on("error", () => {});
    socket.resume().write("SSH-2.0-client\r\n\r\n");
    await new Promise((resolve) => socket.on("close", resolve));
    expect(net.dials).toEqual([]);
    expect(await net.curl("https://api.test/")).toBe("hello [200]");
  },
);

test("a client that sends requests ahead and leaves ends them all upstream", async () => {
  let open = 0;
  const handler = (_, response) => {
    open++;
    response.on("close", () => open--).write("part");
  };
  const net = await startEgress({ allowlist: INTERCEPTED, handler });
  const socket = await net.tlsTo("api.test");
  socket.write("GET / HTTP/1.1\r\nHost: api.test\r\n\r\n".repeat(12));
  await expect.poll(() => open).toBe(12);
  socket.destroy();
  await expect.poll(() => open).toBe(0);
});

test("an origin that answers before it has read a large upload is heard, and the connection serves on", async () => {
  const net = await startEgress({
    allowlist: INTERCEPTED,
    handler: (_, response) => response.writeHead(413).end("no"),
  });
  const args = ["-H", "Expect:", "--data-binary", "@-", "https://api.test/", "https://api.test/"];
  expect(await net.upload("x".repeat(8 << 20), ...args)).toBe("no [413]no [413]");
});

test("an answer that is not HTTP is a 502", async () => {
  const net = await startEgress({ handler: ({ socket }) => socket.end("HTTP/1.1 200 OK\r\nBad Name: 1\r\n\r\n") });
  expect(await net.curl("http://api.test/")).toMatch(/Could not reach api\.test: Parse Error.*\[502]/s);
});
