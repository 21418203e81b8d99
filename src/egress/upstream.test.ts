import { once } from "node:events";
import { Socket } from "node:net";
import { expect, test } from "vitest";
import { Upstream } from "./upstream.ts";

test("a session's connection past 1,024 is refused until one closes, and those being made count", async () => {
  // These sockets are never connected.
  const upstream = new Upstream({ connect: async () => new Socket() });
  const connect = () => upstream.connect({ host: "origin.test", port: 443, tls: true }, "tunnel");
  const opening = Promise.all(Array.from({ length: 1024 }, connect));
  await expect(connect()).rejects.toThrow("1024 connections are open");
  const [first] = await opening;
  await expect(connect()).rejects.toThrow("1024 connections are open");
  await once(first.destroy(), "close");
  await expect(connect()).resolves.toBeInstanceOf(Socket);
  upstream.close();
});
