import type { ClientHttp2Stream } from "node:http2";
import { Readable } from "node:stream";
import * as z from "zod";
import {
  type Failure,
  OK,
  type Operation,
  OUTCOME_TRAILER,
  REQUEST_SIZE_HEADER,
  type Requests,
} from "../../guest/messages.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { SandboxError } from "../sandbox.ts";
import type { GuestConnection } from "./guest-connection.ts";

/** How long a live guest may take over one step of a call, such as deleting a large tree. */
export const STEP_LIMIT_MS = 5 * 60_000;
const UPLOAD_CHUNK_BYTES = 256 * 1024;
export const MAX_NUMBER_BYTES = 16;
export const NONSENSE = "The sandbox gave an answer that makes no sense.";

const FailureSchema: z.ZodType<Failure> = z.object({
  code: z.string().regex(/^E[A-Z0-9]{1,20}$/),
  message: z.string().max(4000),
});

/** One request to the guest and its answer, which is checked and bounded in size and time. */
export class GuestCall<Name extends Operation> {
  private readonly stream: ClientHttp2Stream;
  /** Undefined if the stream closed without one. */
  private readonly status: Promise<number | undefined>;
  private answering = false;
  private outcome?: string;

  constructor(
    private readonly connection: GuestConnection,
    operation: Name,
    request: Requests[Name],
  ) {
    const body = Buffer.from(JSON.stringify(request));
    this.stream = connection.open({ ":path": `/${operation}`, [REQUEST_SIZE_HEADER]: String(body.length) });
    this.stream.on("trailers", (trailers) => {
      this.outcome = String(trailers[OUTCOME_TRAILER]);
    });
    this.status = new Promise<number | undefined>((resolve) => {
      this.stream.on("response", (headers) => resolve(headers[":status"])).on("close", () => resolve(undefined));
    }).finally(() => {
      this.answering = true;
    });
    this.stream.write(body);
  }

  endRequest(): this {
    this.stream.end();
    return this;
  }

  /** Ends the request, which asks the guest to stop. A guest that then does not answer is lost. */
  cancel(limitMs: number): void {
    this.endRequest();
    // The call itself is waiting too, and reports the loss.
    this.connection.wait(this.status, limitMs).catch(() => {});
  }

  /** Stops early if the guest answers, which it does when it fails. */
  async upload(source: Readable): Promise<void> {
    let wake = (): void => {};
    this.stream.on("drain", () => wake());
    void this.status.then(() => {
      wake();
      source.destroy();
    });
    try {
      for await (const chunk of source as AsyncIterable<Uint8Array>) {
        for (let start = 0; start < chunk.length; start += UPLOAD_CHUNK_BYTES) {
          if (this.answering) return;
          if (this.stream.write(chunk.subarray(start, start + UPLOAD_CHUNK_BYTES))) continue;
          await this.connection.wait(new Promise<void>((resolve) => (wake = resolve)), STEP_LIMIT_MS);
        }
      }
    } catch (error) {
      if (!this.answering) throw error;
    } finally {
      this.endRequest();
    }
  }

  /** Unlike `upload`, this goes on while the guest answers. */
  converse(input: Readable): Promise<Readable> {
    input.on("close", () => this.stream.end()).pipe(this.stream);
    return this.download();
  }

  async json<Answer>(schema: z.ZodType<Answer>, maxBytes: number, limitMs = STEP_LIMIT_MS): Promise<Answer> {
    await this.accepted(limitMs);
    // One limit for the whole answer, or a guest could drip it for ever.
    const timer = setTimeout(() => this.connection.lose("The sandbox stopped answering."), STEP_LIMIT_MS);
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of this.body(maxBytes)) chunks.push(chunk);
    } finally {
      clearTimeout(timer);
    }
    return this.parse(schema, Buffer.concat(chunks));
  }

  async download(maxBytes = Number.POSITIVE_INFINITY): Promise<Readable> {
    await this.accepted(STEP_LIMIT_MS);
    const download = Readable.from(this.body(maxBytes), { objectMode: false });
    // Whoever reads the stream gets its error. One that is left half read must not bring the process down.
    return download.on("error", () => {}).on("close", () => this.stream.destroy());
  }

  private async accepted(limitMs: number): Promise<void> {
    if ((await this.connection.wait(this.status, limitMs)) === 200) return;
    // A refusal has no body, and its outcome is thrown from here.
    await this.body(0).next();
    throw this.connection.lose(NONSENSE);
  }

  private async *body(maxBytes: number): AsyncGenerator<Buffer> {
    const chunks: AsyncIterator<Buffer> = this.stream.iterator({ destroyOnReturn: false });
    try {
      for (let total = 0; ; ) {
        const next = await this.connection.wait(chunks.next(), STEP_LIMIT_MS);
        if (next.done) break;
        total += next.value.length;
        if (total > maxBytes) throw this.connection.lose(NONSENSE);
        yield next.value;
      }
    } finally {
      // Destroying an open stream resets it, and a guest closes the session after a thousand quick resets.
      if (this.stream.readableEnded) this.stream.end();
      else this.stream.destroy();
    }
    if (this.outcome === OK) return;
    if (this.outcome === undefined) throw this.connection.lose("The sandbox stopped.");
    const { code, message } = this.parse(FailureSchema, Buffer.from(this.outcome, "base64"));
    throw new SandboxError(code, message);
  }

  private parse<Answer>(schema: z.ZodType<Answer>, bytes: Buffer): Answer {
    try {
      return schema.parse(JSON.parse(bytes.toString()));
    } catch {
      throw this.connection.lose(NONSENSE);
    }
  }
}

export async function acknowledged(call: GuestCall<Operation>): Promise<void> {
  await call.json(z.null(), "null".length);
}

/** Resolves once the content is sent, with the call whose answer is still to be read. */
export async function sendUpload<Name extends Operation>(
  connection: GuestConnection,
  operation: Name,
  request: Requests[Name],
  content: Readable,
): Promise<GuestCall<Name>> {
  let call: GuestCall<Name> | undefined;
  try {
    call = new GuestCall(connection, operation, request);
    await call.upload(content);
    return call;
  } catch (error) {
    content.destroy();
    // Lets the guest finish with what it got, so that nothing is written after the rejection.
    await call?.json(z.unknown(), MAX_NUMBER_BYTES).catch(() => {});
    throw error instanceof SandboxError || error instanceof BerthError
      ? error
      : new SandboxError("EIO", messageOf(error));
  }
}
