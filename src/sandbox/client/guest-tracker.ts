import { Readable } from "node:stream";
import * as z from "zod";
import { MAX_NAMED_PROCESSES, type Requests, type ScanSummary } from "../../guest/messages.ts";
import { encodeFrames, type Frame, FrameReader } from "../../protocol/frames.ts";
import { acknowledged, GuestCall, MAX_NUMBER_BYTES, NONSENSE, sendUpload } from "./guest-call.ts";
import type { GuestConnection } from "./guest-connection.ts";

const count = z.int().nonnegative();
const SummarySchema: z.ZodType<ScanSummary> = z.object({
  processes: z.array(z.string().max(200)).max(MAX_NAMED_PROCESSES),
  isAlone: z.boolean(),
  canRestart: z.boolean(),
  entries: count,
  room: count,
});

/** The calls that move a snapshot's files into a sandbox, and its changes out. guest/messages.ts describes each. */
export class GuestTracker {
  constructor(private readonly connection: GuestConnection) {}

  track(request: Requests["track"]): Promise<void> {
    return acknowledged(new GuestCall(this.connection, "track", request).endRequest());
  }

  async apply(frames: AsyncIterable<Frame>): Promise<void> {
    await this.applyEncoded(encodeFrames(frames));
  }

  async applyEncoded(bytes: AsyncIterable<Buffer>): Promise<void> {
    await acknowledged(await sendUpload(this.connection, "apply", {}, Readable.from(bytes, { objectMode: false })));
  }

  accept(request: Requests["accept"]): Promise<number> {
    return new GuestCall(this.connection, "accept", request).endRequest().json(count, MAX_NUMBER_BYTES);
  }

  async changes<T>(request: Requests["changes"], read: (frames: FrameReader) => Promise<T>): Promise<ScanSummary & T> {
    const download = await new GuestCall(this.connection, "changes", request).endRequest().download();
    try {
      const frames = new FrameReader(download);
      const summary = SummarySchema.parse(await frames.nextJson());
      const result = await read(frames);
      await frames.finish();
      return { ...summary, ...result };
    } catch (error) {
      const isMalformed = error instanceof z.ZodError || error instanceof SyntaxError;
      throw isMalformed ? this.connection.lose(NONSENSE) : error;
    } finally {
      download.destroy();
    }
  }

  growth(): Promise<number> {
    return new GuestCall(this.connection, "growth", {}).endRequest().json(z.int(), MAX_NUMBER_BYTES);
  }

  confirm(request: Requests["confirm"]): Promise<void> {
    return acknowledged(new GuestCall(this.connection, "confirm", request).endRequest());
  }
}
