import { Readable } from "node:stream";
import * as z from "zod";
import type { BrowseAnswer, EntryAnswer, ExecAnswer, Operation, Requests } from "../guest/messages.ts";
import { messageOf } from "../protocol/errors.ts";
import { acknowledged, GuestCall, STEP_LIMIT_MS } from "./guest-call.ts";
import { GuestConnection, type GuestPipe } from "./guest-connection.ts";
import { GuestLayers } from "./guest-layers.ts";
import { GuestNetwork } from "./guest-network.ts";
import {
  type Command,
  type CommandResult,
  type FileEntry,
  type Sandbox,
  SandboxError,
  type SandboxNetwork,
} from "./sandbox.ts";

const STALL_MS = 30_000;
/** A timer set for longer fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1 - STEP_LIMIT_MS;
/** JSON spends up to six bytes on one, as in `\u0000`. */
const JSON_GROWTH = 6;
const MAX_PATH_LENGTH = 8192;
const MAX_ENTRY_BYTES = MAX_PATH_LENGTH * JSON_GROWTH;
const MAX_LIST_BYTES = 64 * 1024 * 1024;
/** Room for the line that says where cut output is saved. */
const CUT_NOTE_BYTES = 512;
const MAX_NUMBER_BYTES = 16;
const KILLED = 137;

const EntrySchema: z.ZodType<EntryAnswer> = z.object({
  path: z.string().startsWith("/").max(MAX_PATH_LENGTH),
  type: z.enum(["file", "directory", "link", "other"]),
  size: z.number().nonnegative(),
  modifiedMs: z.number(),
});

function execSchema(maxLength: number): z.ZodType<ExecAnswer> {
  const output = z.string().max(maxLength);
  return z.object({ exitCode: z.int().min(0).max(255), timedOut: z.boolean(), stdout: output, stderr: output });
}

/** A sandbox, reached through its guest's stdin and stdout. The agent can take the guest over, so nothing is trusted. */
export class GuestClient implements Sandbox {
  readonly layers = new GuestLayers(
    (operation, request) => new GuestCall(this.connection, operation, request),
    (request, layer) => this.send("apply", request, layer),
  );
  /** How many calls may have changed a file. */
  calls = 0;
  private readonly connection: GuestConnection;

  /** A guest that shows no sign of life for `stallMs` during a call is lost. */
  constructor(
    pipe: GuestPipe,
    private readonly stallMs = STALL_MS,
  ) {
    this.connection = new GuestConnection(pipe, stallMs);
  }

  async ready(): Promise<void> {
    await acknowledged(this.call("hello", {}).endRequest());
  }

  /** Closes the pipe, on which the guest exits. */
  close(): void {
    this.connection.lose("The sandbox was stopped.");
  }

  async exec(command: Command, signal?: AbortSignal): Promise<CommandResult> {
    if (signal?.aborted) return { exitCode: KILLED, timedOut: false, stdout: "", stderr: "", notes: [] };
    const timeoutMs = Math.min(command.timeoutMs, MAX_TIMEOUT_MS);
    const maxLength = command.maxOutputBytes + CUT_NOTE_BYTES;
    const call = this.call("exec", { ...command, timeoutMs });
    const cancel = (): void => call.cancel(this.stallMs);
    signal?.addEventListener("abort", cancel);
    try {
      const answer = await call.json(execSchema(maxLength), 2 * maxLength * JSON_GROWTH, timeoutMs + STEP_LIMIT_MS);
      return { ...answer, notes: [] };
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** Hands the sandbox's connections to `accept` until the signal aborts. Resolves once programs can connect. */
  async connect(certificates: string, accept: SandboxNetwork["accept"], signal: AbortSignal): Promise<void> {
    if (!signal.aborted) await new GuestNetwork(this.connection, certificates, accept, signal).ready();
  }

  async stat(path: string): Promise<FileEntry> {
    return this.call("stat", { path }).endRequest().json(EntrySchema, MAX_ENTRY_BYTES);
  }

  async read(path: string, range: { offset?: number; length?: number } = {}): Promise<Readable> {
    const call = this.call("read", { path, ...range });
    return call.endRequest().download(range.length);
  }

  async write(path: string, content: Uint8Array | string): Promise<void> {
    const bytes = typeof content === "string" ? Buffer.from(content) : content;
    const call = this.call("write", { path, size: bytes.length });
    await call.upload(Readable.from([bytes]));
    await acknowledged(call);
  }

  async list(path: string, { recursive, limit }: { recursive: boolean; limit: number }): Promise<FileEntry[]> {
    const call = this.call("list", { path, recursive, limit }).endRequest();
    return call.json(z.array(EntrySchema).max(limit), Math.min((limit + 1) * MAX_ENTRY_BYTES, MAX_LIST_BYTES));
  }

  async remove(path: string, options = { recursive: false }): Promise<void> {
    await acknowledged(this.call("remove", { path, recursive: options.recursive }).endRequest());
  }

  async unpack(folder: string, archive: Readable): Promise<void> {
    await acknowledged(await this.send("unpack", { folder }, archive));
  }

  async receive(request: Requests["receive"], archive: Readable): Promise<void> {
    await acknowledged(await this.send("receive", request, archive));
  }

  async append(request: Requests["append"], content: Readable): Promise<number> {
    return (await this.send("append", request, content)).json(z.int().nonnegative(), MAX_NUMBER_BYTES);
  }

  async extract(request: Requests["extract"]): Promise<void> {
    await acknowledged(this.call("extract", request).endRequest());
  }

  async browse(request: Requests["browse"]): Promise<BrowseAnswer> {
    const page = z.object({ entries: z.array(EntrySchema).max(request.limit), next: z.base64url().optional() });
    return this.call("browse", request)
      .endRequest()
      .json(page, (request.limit + 1) * MAX_ENTRY_BYTES);
  }

  async attach(argv: string[], input: Readable, env?: Record<string, string>): Promise<Readable> {
    return this.call("attach", { argv, env }).converse(input);
  }

  async export(folder: string, { recursive }: { recursive: boolean }): Promise<Readable> {
    return this.call("export", { folder, recursive }).endRequest().download();
  }

  async pack(folder: string): Promise<Readable> {
    return this.call("pack", { folder }).endRequest().download();
  }

  /** A tar that is safe to extract, of a folder that stands for `/`: only files, folders and links that stay inside. */
  async snapshot(folder: string): Promise<Readable> {
    return this.call("snapshot", { folder }).endRequest().download();
  }

  private async send<Name extends Operation>(
    operation: Name,
    request: Requests[Name],
    content: Readable,
  ): Promise<GuestCall<Name>> {
    let call: GuestCall<Name> | undefined;
    try {
      call = this.call(operation, request);
      await call.upload(content);
      return call;
    } catch (error) {
      content.destroy();
      // Lets the guest finish with what it got, so that nothing is written after the rejection.
      await call?.json(z.unknown(), MAX_NUMBER_BYTES).catch(() => {});
      throw error instanceof SandboxError ? error : new SandboxError("EIO", messageOf(error));
    }
  }

  private call<Name extends Operation>(operation: Name, request: Requests[Name]): GuestCall<Name> {
    this.calls++;
    return new GuestCall(this.connection, operation, request);
  }
}
