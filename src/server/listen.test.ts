import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Hono } from "hono";
import { afterAll, expect, test } from "vitest";
import { listen } from "./listen.ts";

const STALL_MS = 500;
const app = new Hono().put("/", async (context) => {
  const body = await context.req.text().catch(() => "");
  await sleep(2 * STALL_MS);
  return context.text(body);
});
const server = await listen(app, "127.0.0.1", 0, STALL_MS);
afterAll(() => server.close());

test("a body may take its time while bytes come, and so may the answer", async () => {
  const upload = request(server.url, { method: "PUT" });
  const answered = once(upload, "response");
  for (let count = 0; count < 30; count++) await sleep(STALL_MS / 10, upload.write("x"));
  upload.end();
  expect(await text((await answered)[0])).toHaveLength(30);
});

test("a client that stops sending is cut off", async () => {
  const upload = request(server.url, { method: "PUT" });
  upload.write("x");
  await expect(once(upload, "response")).rejects.toThrow(/hang up|ECONNRESET/);
});
