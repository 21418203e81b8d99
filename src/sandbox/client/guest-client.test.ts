import { closeSync, openSync } from "node:fs";
import { createServer, type ServerHttp2Stream } from "node:http2";
import { Duplex, PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { bareGuest } from "../../../test/support/bare-guest.ts";
import { greet } from "./connect.ts";
import { GuestClient } from "./guest-client.ts";
import { GuestConnection } from "./guest-connection.ts";
import { GuestNetwork, MAX_CONNECTIONS } from "./guest-network.ts";

const LOST = { name: "SandboxError", code: "GUEST_LOST" };

async function realGuest(options = {}) {
  const guest = await bareGuest(options);
  onTestFinished(guest.stop);
  return guest;
}

describe("with the real guest", () => {
  it("ends the sandbox and its background processes on close", async () => {
    const { client, connection, bash, exited } = await realGuest();
    await bash("sleep 999 &");
    connection.lose("The sandbox was stopped.");
    expect(await exited).toEqual([0, null]);
    await expect(client.stat("/")).rejects.toMatchObject(LOST);
  });

  it("keeps a descriptor that the server leaked from every process", async () => {
    const leakedDescriptor = openSync(import.meta.filename, "r");
    const { bash } = await realGuest({ leakedDescriptor }).finally(() => closeSync(leakedDescriptor));
    const { stdout } = await bash("ls -l /proc/[0-9]*/fd/ || true");
    expect(stdout).toContain("pipe:");
    expect(stdout).not.toContain("guest-client.test.ts");
  });

  it("fails calls, uploads and downloads when the guest is killed", async () => {
    const { client, bash } = await realGuest();
    await bash("mkdir /tmp/d; truncate -s 100M /tmp/d/f");
    const downloads = [await client.read("/tmp/d/f"), await client.export("/tmp/d", { recursive: true })];
    const upload = new PassThrough();
    const calls = [bash("sleep 99"), client.unpack("/tmp/u", upload), bash("kill -KILL $PPID; sleep 99")];
    expect(await Promise.allSettled(calls)).toMatchObject(calls.map(() => ({ reason: LOST })));
    expect(upload.destroyed).toBe(true);
    for (const download of downloads) await expect(buffer(download)).rejects.toMatchObject(LOST);
    await expect(client.write("/tmp/f", "x")).rejects.toMatchObject(LOST);
  });

  it("gives up on a stopped guest, but not on a quiet command", async () => {
    const { bash } = await realGuest({ stallMs: 2000 });
    expect((await bash("sleep 3; echo ok")).stdout).toBe("ok\n");
    await expect(bash("kill -STOP $PPID")).rejects.toMatchObject({
      ...LOST,
      message: expect.stringContaining("answering"),
    });
  });

  it("outlasts more quick commands than HTTP/2 allows resets", async () => {
    const { client } = await realGuest();
    // These fail before a process starts, which makes them quick enough.
    const command = { argv: ["\0"], timeoutMs: 60_000, maxOutputBytes: 9 };
    for (let count = 0; count < 2000; count++)
      await expect(client.exec(command)).rejects.toMatchObject({ code: "EINVAL" });
  });

  it("errors a download that fails halfway, and goes on", async () => {
    const { client, bash } = await realGuest();
    await bash("mkdir /tmp/d; truncate -s 100M /tmp/d/f");
    const download = await client.export("/tmp/d", { recursive: true });
    await expect.poll(async () => (await bash("ls -l /proc/$PPID/fd")).stdout).toContain("/tmp/d/f");
    await bash("truncate -s 0 /tmp/d/f");
    await expect(buffer(download)).rejects.toMatchObject({ code: "EIO" });
    expect((await client.stat("/tmp/d/f")).size).toBe(0);
  });
});

describe("with a guest that misbehaves", () => {
  function pipeAndClient(stallMs?: number) {
    const pipe = { stdin: new PassThrough(), stdout: new PassThrough() };
    const connection = new GuestConnection(pipe, stallMs);
    onTestFinished(() => void connection.lose("The test is over."));
    const connect = async (accept) =>
      new GuestNetwork(connection, { certificates: "", endpoints: [] }, accept, new AbortController().signal).ready();
    return { pipe, connection, client: Object.assign(GuestClient.of(connection), { connect }) };
  }

  function clientOf(serve: (stream: ServerHttp2Stream) => void, stallMs?: number) {
    const { pipe, client } = pipeAndClient(stallMs);
    const socket = Duplex.from({ readable: pipe.stdin, writable: pipe.stdout }).on("error", () => {});
    createServer()
      .on("stream", (stream) => serve(stream.on("error", () => {}).resume()))
      .emit("connection", socket);
    return client;
  }

  const answer =
    (body: string, outcome = "ok", status = 200) =>
    (stream: ServerHttp2Stream) => {
      stream.respond({ ":status": status }, { waitForTrailers: true });
      stream.on("wantTrailers", () => stream.sendTrailers({ outcome })).end(body);
    };
  const entry = { path: "/a", type: "file", size: 1, modifiedMs: 0 };
  const command = { argv: ["true"], timeoutMs: 600_000, maxOutputBytes: 1000 };

  it("accepts a proper answer", async () => {
    expect(await clientOf(answer(JSON.stringify(entry))).stat("/a")).toEqual(entry);
  });

  it.each(["", "not HTTP/2 at all".repeat(9)])("is never ready if the guest prints %j and exits", async (text) => {
    const { pipe, connection } = pipeAndClient();
    pipe.stdout.end(text);
    await expect(greet(connection)).rejects.toMatchObject(LOST);
  });

  it("is never ready if the guest stays silent", async () => {
    await expect(greet(pipeAndClient(60).connection)).rejects.toMatchObject(LOST);
  });

  it.each([
    ["is not JSON", answer("{")],
    ["has the wrong shape", answer(JSON.stringify({ ...entry, size: "1" }))],
    ["is an error of the wrong shape", answer("", btoa('{"code":1}'), 500)],
    ["is a refusal that claims success", answer("", "ok", 500)],
    ["is a reset", (stream: ServerHttp2Stream) => stream.close(2)],
    [
      "never ends",
      (stream: ServerHttp2Stream) => {
        stream.respond();
        new Readable({
          read() {
            this.push(" ".repeat(9999));
          },
        }).pipe(stream);
      },
    ],
  ])("refuses an answer that %s", async (_name, serve) => {
    await expect(clientOf(serve).stat("/a")).rejects.toMatchObject(LOST);
  });

  it("refuses more than it asked for", async () => {
    const result = { exitCode: 0, timedOut: false, stdout: "x".repeat(2000), stderr: "" };
    await expect(clientOf(answer(JSON.stringify(result))).exec(command)).rejects.toMatchObject(LOST);
    const list = clientOf(answer(JSON.stringify([entry, entry]))).list("/", { recursive: false, limit: 1 });
    await expect(list).rejects.toMatchObject(LOST);
    await expect(clientOf(answer("abc")).read("/a", { length: 2 }).then(buffer)).rejects.toMatchObject(LOST);
  });

  it("does not take a download without an outcome for complete", async () => {
    const client = clientOf((stream) => stream.end(stream.respond() ?? "half"));
    await expect(client.read("/a").then(buffer)).rejects.toMatchObject(LOST);
  });

  it("takes no more connections than the cap", async () => {
    const listeners: string[] = [];
    const client = clientOf((stream) => (stream.id === 1 ? stream.write(Buffer.alloc(4000)) : stream.respond()));
    await client.connect((_, listener) => listeners.push(listener));
    await expect.poll(() => listeners).toEqual(Array(MAX_CONNECTIONS).fill("proxy"));
  });

  it.each([
    ["a listener that does not exist", Buffer.of(0, 0, 0, 9)],
    ["endless connections", Buffer.alloc(100_000)],
  ])("gives up on a guest that announces %s", async (_name, signals) => {
    const client = clientOf((stream) => stream.id === 1 && stream.write(signals));
    await client.connect(() => {}).catch(() => {});
    await expect(client.stat("/a")).rejects.toMatchObject({ ...LOST, message: expect.stringContaining("no sense") });
  });

  it("gives up on a guest that ignores a cancel", async () => {
    await expect(clientOf(() => {}, 300).exec(command, AbortSignal.timeout(10))).rejects.toMatchObject(LOST);
  });
});
