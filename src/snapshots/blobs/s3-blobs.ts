import { Readable } from "node:stream";
import type { BlobStore } from "../container/blobs.ts";
import { elements, S3Client, type S3Options, S3Refusal } from "./s3-client.ts";

/** An upload holds two or three parts in memory. S3 takes 10,000, which makes 160 GB the largest layer. */
const PART_BYTES = 16 * 1024 * 1024;
/** Berth touches nothing else in the bucket. */
const PREFIX = "berth/";

/** Blobs in an S3-compatible bucket. */
export class S3Blobs implements BlobStore {
  private readonly client: S3Client;

  constructor(options: S3Options) {
    this.client = new S3Client(options);
  }

  /** Rejects unless the keys allow all that Berth does. */
  async check(): Promise<void> {
    await this.put("checks/access", Readable.from([]));
    (await this.get("checks/access"))?.destroy();
    for await (const _ of this.list("checks/"));
    await this.delete("checks/access");
  }

  async put(name: string, content: Readable): Promise<void> {
    const key = PREFIX + name;
    const parts = inParts(content);
    try {
      const first = (await parts.next()).value ?? Buffer.alloc(0);
      if (first.length < PART_BYTES) await this.client.send({ method: "PUT", key, body: first }, this.client.xml);
      else await this.putInParts(key, first, parts);
    } finally {
      content.destroy();
    }
  }

  async get(name: string): Promise<Readable | undefined> {
    const request = { method: "GET", key: PREFIX + name };
    return this.client.send(request, ({ body }) => Readable.fromWeb(body as never)).catch(unlessMissing);
  }

  async *list(folder: string): AsyncIterable<{ key: string; modifiedMs: number }> {
    let token: string | undefined;
    do {
      const query = { "list-type": "2", prefix: PREFIX + folder, ...(token && { "continuation-token": token }) };
      const xml = await this.client.send({ method: "GET", key: "", query }, this.client.xml);
      for (const item of elements(xml, "Contents")) {
        const [[key = ""], [modified = ""]] = [elements(item, "Key"), elements(item, "LastModified")];
        yield { key: key.slice(PREFIX.length), modifiedMs: Date.parse(modified) };
      }
      [token] = elements(xml, "NextContinuationToken");
    } while (token);
  }

  async delete(name: string): Promise<void> {
    await this.client.send({ method: "DELETE", key: PREFIX + name }, this.client.xml).catch(unlessMissing);
  }

  private async putInParts(key: string, first: Buffer, rest: AsyncGenerator<Buffer, void>): Promise<void> {
    const { client } = this;
    const started = await client.send({ method: "POST", key, query: { uploads: "" } }, client.xml);
    const [uploadId = ""] = elements(started, "UploadId");
    const upload = (number: number, body: Buffer): Promise<string> =>
      client.send({ method: "PUT", key, query: { partNumber: String(number), uploadId }, body }, async (response) => {
        await response.body?.cancel();
        return `<Part><PartNumber>${number}</PartNumber><ETag>${response.headers.get("etag")}</ETag></Part>`;
      });
    try {
      const receipts: string[] = [];
      for (let part: Buffer | undefined = first; part; ) {
        const [receipt, next]: [string, IteratorResult<Buffer, void>] = await Promise.all([
          upload(receipts.length + 1, part),
          rest.next(),
        ]);
        receipts.push(receipt);
        part = next.done ? undefined : next.value;
      }
      const body = Buffer.from(`<CompleteMultipartUpload>${receipts.join("")}</CompleteMultipartUpload>`);
      await client.send({ method: "POST", key, query: { uploadId }, body }, client.xml);
    } catch (error) {
      await client.send({ method: "DELETE", key, query: { uploadId } }, client.xml).catch(() => {});
      throw error;
    }
  }
}

/** All but the last have exactly the same size, which some stores insist on. */
async function* inParts(content: Readable): AsyncGenerator<Buffer, void> {
  let pieces: Buffer[] = [];
  let bytes = 0;
  for await (let chunk of content as AsyncIterable<Buffer>) {
    while (bytes + chunk.length >= PART_BYTES) {
      const part = Buffer.concat([...pieces, chunk], PART_BYTES);
      chunk = chunk.subarray(PART_BYTES - bytes);
      [pieces, bytes] = [[], 0];
      yield part;
    }
    pieces.push(chunk);
    bytes += chunk.length;
  }
  if (bytes > 0) yield Buffer.concat(pieces);
}

/** A missing bucket is also a 404, and must not pass for a lost layer. */
function unlessMissing(error: unknown): undefined {
  if (!(error instanceof S3Refusal && error.reason === "NoSuchKey")) throw error;
}
