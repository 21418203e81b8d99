import type { BlobStore } from "./blob-store.ts";
import { S3Client, type S3Options, S3Refusal } from "./s3-client.ts";

/** Berth touches nothing else in the bucket. */
export const PREFIX = "berth/";

/** Blobs in an S3-compatible bucket. */
export class S3Blobs implements BlobStore {
  readonly concurrency = 8;
  readonly client: S3Client;

  constructor(options: S3Options) {
    this.client = new S3Client(options);
  }

  async check(): Promise<void> {
    await this.put("checks/access", Buffer.alloc(0));
    await this.get("checks/access");
    await this.delete("checks/access");
  }

  async put(key: string, body: Buffer): Promise<void> {
    await this.client.send("PUT", PREFIX + key, { body });
  }

  get(key: string): Promise<Buffer | undefined> {
    return this.client.send("GET", PREFIX + key).catch(unlessMissing);
  }

  async delete(key: string): Promise<void> {
    await this.client.send("DELETE", PREFIX + key).catch(unlessMissing);
  }
}

/** A missing bucket is also a 404, and must not pass for a lost blob. */
function unlessMissing(error: unknown): undefined {
  if (!(error instanceof S3Refusal && error.reason === "NoSuchKey")) throw error;
}
