import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { S3Blobs } from "../../src/snapshots/blobs/s3-blobs.ts";
import { S3Client } from "../../src/snapshots/blobs/s3-client.ts";
import { collect } from "../support/server.ts";

const PART = 16 * 1024 * 1024;

const { s3 } = inject("cluster");
const blobs = new S3Blobs(s3.options);

const keysIn = async (folder) => (await collect(blobs.list(folder))).map(({ key }) => key);

function* inPieces(content) {
  for (let at = 0; at < content.length; at += 999_983) yield content.subarray(at, at + 999_983);
}

test.each([0, 1, PART, 2 * PART + 1])("a blob of %i bytes comes back whole, until it is deleted", async (size) => {
  const [key, content] = [`size-${size}/a_.:@+-b`, randomBytes(size)];
  await blobs.put(key, Readable.from(inPieces(content)));
  expect((await buffer(await blobs.get(key))).equals(content)).toBe(true);
  expect(await collect(blobs.list(`size-${size}/`))).toEqual([{ key, modifiedMs: expect.closeTo(Date.now(), -6) }]);
  await blobs.delete(key);
  await blobs.delete(key);
  expect(await blobs.get(key)).toBeUndefined();
});

test.each([10, PART + 10])("content that fails after %i bytes leaves no blob and no upload", async (size) => {
  const failing = async function* () {
    yield Buffer.alloc(size);
    throw new Error("The sandbox is gone.");
  };
  await expect(blobs.put("failed/blob", Readable.from(failing()))).rejects.toThrow("The sandbox is gone.");
  expect(await keysIn("failed/")).toEqual([]);
  const client = new S3Client(s3.options);
  const uploads = await client.send({ method: "GET", key: "", query: { uploads: "" } }, client.xml);
  expect(uploads).toContain("ListMultipartUploadsResult");
  expect(uploads).not.toContain("failed/blob");
});

test("a listing goes on past a page, and stays in its folder", async () => {
  const keys = Array.from({ length: 1020 }, (_, index) => `many/${index % 3}/${index}`);
  for (let at = 0; at < keys.length; at += 20) {
    await Promise.all(keys.slice(at, at + 20).map((key) => blobs.put(key, Readable.from([]))));
  }
  await blobs.put("many-more/blob", Readable.from([]));
  const requests = vi.spyOn(globalThis, "fetch");
  onTestFinished(() => requests.mockRestore());
  expect((await keysIn("many/")).sort()).toEqual(keys.sort());
  expect(requests).toHaveBeenCalledTimes(2);
});

test("a request that is cut off or turned away is sent again", async () => {
  const requests = vi
    .spyOn(globalThis, "fetch")
    .mockRejectedValueOnce(new TypeError("fetch failed"))
    .mockResolvedValueOnce(new Response("<Error><Code>SlowDown</Code></Error>", { status: 503 }))
    .mockResolvedValueOnce(new Response("<Error><Code>InternalError</Code></Error>"));
  onTestFinished(() => requests.mockRestore());
  await blobs.put("again/blob", Readable.from([Buffer.from("kept")]));
  expect(String(await buffer(await blobs.get("again/blob")))).toBe("kept");
});

test("a wrong key or bucket is an error, and never a missing blob", async () => {
  await blobs.check();
  await expect(new S3Blobs({ ...s3.options, secretKey: "wrong" }).check()).rejects.toThrow(
    /SignatureDoesNotMatch.*keys/s,
  );
  await expect(new S3Blobs({ ...s3.options, url: `${s3.options.url}-not` }).get("a")).rejects.toThrow("NoSuchBucket");
});
