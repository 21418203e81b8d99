import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { AwsClient } from "aws4fetch";
import { XMLParser } from "fast-xml-parser";
import { BerthError, messageOf } from "../../protocol/errors.ts";

/** The pauses between attempts. Every request that Berth makes can be repeated. */
const PAUSES_MS = [100, 400, 1500, 4000];

export interface S3Options {
  /** Of the bucket, which is named in its host or its path. */
  url: string;
  region: string;
  accessKey: string;
  secretKey: string;
}

export class S3Refusal extends BerthError {
  constructor(
    /** S3's word for it, such as NoSuchKey. */
    readonly reason: string,
    readonly isPassing: boolean,
    message: string,
  ) {
    super(isPassing ? "service_unavailable" : "failed_precondition", message);
  }
}

/** Signed requests to one bucket. */
export class S3Client {
  private readonly signer: AwsClient;
  private readonly url: string;

  constructor({ url, region, accessKey, secretKey }: S3Options) {
    this.signer = new AwsClient({ service: "s3", region, accessKeyId: accessKey, secretAccessKey: secretKey });
    this.url = url.replace(/\/+$/, "");
  }

  /** Resolves with the answer's body. One that breaks off is asked for again. */
  async send(method: string, key: string, { body, range }: { body?: Buffer; range?: string } = {}): Promise<Buffer> {
    const url = `${this.url}/${key.split("/").map(encodeURIComponent).join("/")}`;
    // With the hash signed, a store can refuse a body that was damaged on the way. Not every store does.
    const hash = createHash("sha256").update(body ?? "");
    const headers = { "x-amz-content-sha256": hash.digest("hex"), ...(range && { range }) };
    for (let attempt = 0; ; attempt++) {
      try {
        const signed = await this.signer.sign(url, { method, headers });
        const response = await fetch(signed.url, { method, headers: signed.headers, body, redirect: "manual" });
        if (!response.ok) throw this.refusal(response.status, await response.text());
        return Buffer.from(await response.arrayBuffer());
      } catch (error) {
        const failure = error instanceof S3Refusal ? error : this.unreachable(error);
        if (!failure.isPassing || attempt === PAUSES_MS.length) throw failure;
        await sleep(PAUSES_MS[attempt]);
      }
    }
  }

  private refusal(status: number, xml: string): S3Refusal {
    const { Code: reason = `HTTP ${status}`, Message = "" } = errorIn(xml);
    const isPassing = status >= 500 || status === 429 || reason === "RequestTimeout";
    const fix = isPassing ? "" : "\nCheck that the bucket exists, and BERTH_S3_URL, BERTH_S3_REGION and the keys.";
    const message = `The bucket ${this.url} answered ${reason}. ${Message}`;
    return new S3Refusal(reason, isPassing, message.trim() + fix);
  }

  private unreachable(error: unknown): S3Refusal {
    const cause = messageOf((error as Error).cause ?? error);
    return new S3Refusal("Unreachable", true, `Berth cannot reach the bucket ${this.url}: ${cause}`);
  }
}

/** A proxy in front of the bucket may answer with anything. */
function errorIn(xml: string): { Code?: string; Message?: string } {
  try {
    return new XMLParser({ parseTagValue: false }).parse(xml).Error ?? {};
  } catch {
    return {};
  }
}
