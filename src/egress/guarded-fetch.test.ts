import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { startEgress } from "../../test/support/egress.ts";

async function redirecting(request, response) {
  const query = new URL(request.url, "http://x").searchParams;
  if (request.url === "/loop") response.writeHead(302, { location: "/loop" }).end();
  else if (query.has("to")) response.writeHead(Number(query.get("status") ?? 302), { location: query.get("to") }).end();
  else response.end(`${request.method} ${await text(request)}`);
}

test("each hop of a redirect is decided again", async () => {
  const { session, egress, dials } = await startEgress({ allowlist: [{ domain: "api.test" }], handler: redirecting });
  const blocked = { code: "permission_denied", message: expect.stringContaining('{"domain": "other.test"}') };
  await expect(session.fetch("https://api.test/?to=https://other.test/")).rejects.toMatchObject(blocked);
  await expect(egress.fetch("https://api.test/?to=http://10.0.0.1/")).rejects.toThrow("private or local");
  await expect(egress.fetch("https://api.test/?to=file:///etc/hostname")).rejects.toThrow("only http://");
  await expect(egress.fetch("https://api.test/loop")).rejects.toThrow("over 10 times");
  expect(new Set(dials)).toEqual(new Set(["93.184.216.34:443"]));
});

test("a caller's credential headers follow a redirect only within the origin", async () => {
  const { egress, origin } = await startEgress({ handler: redirecting });
  const headers = { authorization: "a", "x-api-key": "b", cookie: "c", accept: "text/html" };
  await egress.fetch("https://api.test/?to=/same", { headers });
  const response = await egress.fetch("https://api.test/?to=https://other.test/", { headers });
  expect([response.url, response.redirected]).toEqual(["https://other.test/", true]);
  expect(origin.requests[1].headers).toMatchObject(headers);
  expect(Object.keys(headers).filter((name) => origin.requests[3].headers[name])).toEqual(["accept"]);
});

test("redirects follow the rules of fetch", async () => {
  const { egress } = await startEgress({ handler: redirecting });
  const post = (status, init) =>
    egress.fetch(`https://api.test/?to=/b&status=${status}`, { method: "POST", body: "x", ...init });
  expect(await (await post(307)).text()).toBe("POST x");
  expect(await (await post(303)).text()).toBe("GET ");
  expect((await post(302, { redirect: "manual" })).headers.get("location")).toBe("/b");
  await expect(post(302, { redirect: "error" })).rejects.toThrow("api.test: it answered with a redirect");
});

test("compressed and empty answers are read", async () => {
  const handler = ({ url }, response) =>
    response.writeHead(Number(url.slice(1)), { "content-encoding": "gzip" }).end(gzipSync("hi"));
  const { egress } = await startEgress({ handler });
  expect(await (await egress.fetch("https://api.test/200")).text()).toBe("hi");
  expect(await (await egress.fetch("https://api.test/200", { method: "HEAD" })).text()).toBe("");
  expect((await egress.fetch("https://api.test/204")).status).toBe(204);
});

test.each(["abort", "cancel"])("a body streams, and %s ends its connection", async (how) => {
  const closed = vi.fn();
  const { egress } = await startEgress({ handler: (_, response) => response.on("close", closed).write("data: 1\n\n") });
  const controller = new AbortController();
  const reader = (await egress.fetch("https://api.test/", { signal: controller.signal })).body.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toBe("data: 1\n\n");
  if (how === "cancel") await reader.cancel();
  else {
    controller.abort(new Error("enough"));
    await expect(reader.read()).rejects.toThrow("enough");
  }
  await vi.waitFor(() => expect(closed).toHaveBeenCalled(), 5000);
});

test("a signal ends the wait for a name and for an answer", async () => {
  const resolver = (host) => (host === "other.test" ? new Promise(() => {}) : undefined);
  const { egress } = await startEgress({ handler: () => {}, resolver });
  for (const url of ["https://api.test/", "https://other.test/"]) {
    await expect(egress.fetch(url, { signal: AbortSignal.timeout(100) })).rejects.toMatchObject({
      name: "TimeoutError",
    });
  }
});

test("a failure names the host and the cause, and never a login or a query", async () => {
  const { egress } = await startEgress({ resolver: () => Promise.reject(new Error("ENOTFOUND")) });
  await expect(egress.fetch("https://api.test/?key=hidden")).rejects.toThrow(/^Could not reach api\.test: ENOTFOUND$/);
  await expect(egress.fetch("https://me:hidden@api.test/")).rejects.toThrow(/^The URL for api\.test holds a login\./);
  await expect(egress.fetch("https://api.test/", { headers: { key: "hidden\nx" } })).rejects.toThrow(
    /^(?!.*hidden).*line break/,
  );
});

test("a GET is sent again when a kept-alive connection turns out to be closed, and a POST is not", async () => {
  const used = new WeakSet();
  const handler = ({ socket }, response) =>
    used.has(socket) ? socket.destroy() : used.add(socket) && response.end("ok");
  const { egress, origin } = await startEgress({ handler });
  for (const _ of [1, 2]) expect(await (await egress.fetch("https://api.test/")).text()).toBe("ok");
  await expect(egress.fetch("https://api.test/", { method: "POST" })).rejects.toThrow("Could not reach api.test");
  expect(origin.requests.map(({ method }) => method)).toEqual(["GET", "GET", "GET", "POST"]);
});
