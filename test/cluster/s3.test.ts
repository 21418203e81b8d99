import { randomBytes } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { CHUNK_BYTES } from "../../src/protocol/file-state.ts";
import { S3Blobs } from "../../src/snapshots/blobs/s3-blobs.ts";

const { s3 } = inject("cluster");
const blobs = new S3Blobs(s3.options);

function spyOnRequests() {
  const requests = vi.spyOn(globalThis, "fetch");
  onTestFinished(() => requests.mockRestore());
  return requests;
}

test.each([0, 1, CHUNK_BYTES])("a blob of %i bytes comes back whole, until it is deleted", async (size) => {
  const [key, content] = [`size-${size}/a_.:@+-b`, randomBytes(size)];
  await blobs.put(key, content);
  expect((await blobs.get(key)).equals(content)).toBe(true);
  await blobs.delete(key);
  await blobs.delete(key);
  expect(await blobs.get(key)).toBeUndefined();
});

test("content that breaks off on the way leaves no blob", async () => {
  const send = fetch;
  async function* half() {
    yield Buffer.alloc(CHUNK_BYTES / 2);
    await pause(200);
    throw new Error("The replica is gone.");
  }
  spyOnRequests()
    .mockImplementationOnce((url, request) => {
      request.headers.set("content-length", `${CHUNK_BYTES}`);
      return send(url, { ...request, body: half(), duplex: "half" });
    })
    .mockResolvedValueOnce(new Response("", { status: 403 }));
  await expect(blobs.put("broken/blob", Buffer.alloc(CHUNK_BYTES))).rejects.toThrow("answered HTTP 403");
  expect(await blobs.get("broken/blob")).toBeUndefined();
});

test("a request that is cut off or turned away is sent again, as is one whose answer breaks off", async () => {
  const requests = spyOnRequests()
    .mockRejectedValueOnce(new TypeError("fetch failed"))
    .mockResolvedValueOnce(new Response("<Error><Code>SlowDown</Code></Error>", { status: 503 }))
    .mockResolvedValueOnce(new Response("<Error><Code>InternalError</Code></Error>", { status: 500 }));
  await blobs.put("again/blob", Buffer.from("kept"));
  requests.mockResolvedValueOnce(new Response(new ReadableStream({ pull: (body) => body.error(new Error("reset")) })));
  expect(String(await blobs.get("again/blob"))).toBe("kept");
});

test("a wrong key or bucket is an error, and never a missing blob", async () => {
  await blobs.check();
  await expect(new S3Blobs({ ...s3.options, secretKey: "wrong" }).check()).rejects.toThrow(
    /SignatureDoesNotMatch.*keys/s,
  );
  await expect(new S3Blobs({ ...s3.options, url: `${s3.options.url}-not` }).get("a")).rejects.toThrow("NoSuchBucket");
});
