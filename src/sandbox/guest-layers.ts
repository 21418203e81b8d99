import type { Readable } from "node:stream";
import * as z from "zod";
import type { Operation, Requests, ScanAnswer, UsageAnswer } from "../guest/messages.ts";
import { acknowledged, type GuestCall } from "./guest-call.ts";

const MAX_ANSWER_BYTES = 1024;
const count = z.int().nonnegative();
const ScanSchema: z.ZodType<ScanAnswer> = z.object({
  isChanged: z.boolean(),
  isAlone: z.boolean(),
  files: count,
  bytes: count,
  usedBytes: count,
});
const UsageSchema: z.ZodType<UsageAnswer> = z.object({
  usedBytes: count,
  diskKills: count,
  memoryKills: count,
  refusedForks: count,
});

/** The calls that move a disk's files into a container and out of it. */
export class GuestLayers {
  constructor(
    private readonly call: <Name extends Operation>(operation: Name, request: Requests[Name]) => GuestCall<Name>,
    private readonly send: (request: Requests["apply"], layer: Readable) => Promise<GuestCall<"apply">>,
  ) {}

  async prepareView(folder: string): Promise<void> {
    await acknowledged(this.call("view", { folder }).endRequest());
  }

  async apply(request: Requests["apply"], layer: Readable): Promise<void> {
    await acknowledged(await this.send(request, layer));
  }

  async track(request: Requests["track"]): Promise<void> {
    await acknowledged(this.call("track", request).endRequest());
  }

  async scan(request: Requests["scan"]): Promise<ScanAnswer> {
    return this.call("scan", request).endRequest().json(ScanSchema, MAX_ANSWER_BYTES);
  }

  async read(request: Requests["layer"], maxBytes: number): Promise<Readable> {
    return this.call("layer", request).endRequest().download(maxBytes);
  }

  async usage(): Promise<UsageAnswer> {
    return this.call("usage", {}).endRequest().json(UsageSchema, MAX_ANSWER_BYTES);
  }
}
