import { Readable } from "node:stream";
import * as z from "zod";
import type { BrowseAnswer, ExecAnswer, Operation, Replaced, Requests, Usage } from "../../guest/messages.ts";
import type { CommandResult, FileEntry, Sandbox, SandboxCommand, SandboxNetwork } from "../sandbox.ts";
import { acknowledged, GuestCall, STEP_LIMIT_MS, sendUpload } from "./guest-call.ts";
import type { GuestConnection } from "./guest-connection.ts";
import { LeasedNetwork } from "./leased-network.ts";

/** A timer set for longer fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1 - STEP_LIMIT_MS;
/** JSON spends up to six bytes on one, as in `\u0000`. */
const JSON_GROWTH = 6;
const MAX_PATH_LENGTH = 8192;
const MAX_ENTRY_BYTES = MAX_PATH_LENGTH * JSON_GROWTH;
const MAX_LIST_BYTES = 64 * 1024 * 1024;
/** Room for the line that says where cut output is saved. */
const CUT_NOTE_BYTES = 512;
const KILLED = 137;

const EntrySchema: z.ZodType<FileEntry> = z.object({
  path: z.string().startsWith("/").max(MAX_PATH_LENGTH),
  type: z.enum(["file", "directory", "link", "other"]),
  size: z.number().nonnegative(),
  modifiedMs: z.number(),
});

const count = z.int().nonnegative();
const UsageSchema: z.ZodType<Usage> = z.object({
  isOverDiskLimit: z.boolean(),
  diskKills: count,
  processKills: count,
  memoryKills: count,
  refusedForks: count,
});

function execSchema(maxLength: number): z.ZodType<ExecAnswer> {
  const [stdout, exitCode] = [z.string().max(maxLength), z.int().min(0).max(255)];
  return z.object({ exitCode, timedOut: z.boolean(), stdout, stderr: stdout, usage: UsageSchema.optional() });
}

/** How a client reaches its guest, which may first have to start, and may be another one each time. */
export interface GuestAccess {
  call<T>(purpose: "read" | "change", action: (guest: GuestConnection) => Promise<T>): Promise<T>;
  /** Gives what the model should be told along with a command's result. */
  takeNotes?(usage: Usage | undefined): Promise<string[]>;
}

/** A sandbox, reached through its guest's stdin and stdout. The agent can take the guest over, so nothing is trusted. */
export class GuestClient implements Sandbox {
  private network?: LeasedNetwork;

  constructor(private readonly access: GuestAccess) {}

  /** A client of one guest, with no restarts. */
  static of(connection: GuestConnection): GuestClient {
    return new GuestClient({ call: async (_, action) => action(connection) });
  }

  /** Gives the sandbox a network until the signal aborts, through restarts too. Call it once, before any command. */
  connect(network: SandboxNetwork, signal: AbortSignal): void {
    if (this.network) throw new Error("This lease already has a network.");
    this.network = new LeasedNetwork(network, signal);
    // Background processes need it now. If it fails, the first command tries again and reports that.
    this.access.call("read", async (guest) => this.network?.attach(guest)).catch(() => {});
  }

  async exec({ isUnseen, ...command }: SandboxCommand, signal?: AbortSignal): Promise<CommandResult> {
    const timeoutMs = Math.min(command.timeoutMs, MAX_TIMEOUT_MS);
    const maxLength = command.maxOutputBytes + CUT_NOTE_BYTES;
    const { usage, ...result } = await this.access.call("change", async (guest): Promise<ExecAnswer> => {
      await this.network?.attach(guest);
      if (signal?.aborted) return { exitCode: KILLED, timedOut: false, stdout: "", stderr: "" };
      const env = { ...this.network?.variables, ...command.env };
      const call = new GuestCall(guest, "exec", { ...command, env, timeoutMs });
      const cancel = (): void => call.cancel(guest.stallMs);
      signal?.addEventListener("abort", cancel);
      try {
        return await call.json(execSchema(maxLength), 2 * maxLength * JSON_GROWTH, timeoutMs + STEP_LIMIT_MS);
      } finally {
        signal?.removeEventListener("abort", cancel);
      }
    });
    return { ...result, notes: (!isUnseen && (await this.access.takeNotes?.(usage))) || [] };
  }

  attach(argv: string[], input: Readable): Promise<Readable> {
    return this.access.call("change", async (guest) => {
      await this.network?.attach(guest);
      return new GuestCall(guest, "attach", { argv, env: this.network?.variables }).converse(input);
    });
  }

  dial(port: number, input: Readable): Promise<Readable> {
    return this.access.call("read", (guest) => new GuestCall(guest, "dial", { port }).converse(input));
  }

  stat(path: string): Promise<FileEntry> {
    return this.ask("stat", { path }, (call) => call.json(EntrySchema, MAX_ENTRY_BYTES));
  }

  read(path: string, range: { offset?: number; length?: number } = {}): Promise<Readable> {
    return this.ask("read", { path, ...range }, (call) => call.download(range.length));
  }

  list(path: string, { recursive, limit }: { recursive: boolean; limit: number }): Promise<FileEntry[]> {
    const maxBytes = Math.min((limit + 1) * MAX_ENTRY_BYTES, MAX_LIST_BYTES);
    return this.ask("list", { path, recursive, limit }, (call) => call.json(z.array(EntrySchema).max(limit), maxBytes));
  }

  browse(request: Requests["browse"]): Promise<BrowseAnswer> {
    const page = z.object({ entries: z.array(EntrySchema).max(request.limit), next: z.base64url().optional() });
    return this.ask("browse", request, (call) => call.json(page, (request.limit + 1) * MAX_ENTRY_BYTES));
  }

  export(folder: string, { recursive }: { recursive: boolean }): Promise<Readable> {
    return this.ask("export", { folder, recursive }, (call) => call.download());
  }

  checkPlaces(request: Requests["checkPlaces"]): Promise<Replaced> {
    const replaced = z.object({ bytes: count, mode: count.optional() });
    return this.ask("checkPlaces", request, (call) => call.json(replaced, MAX_ENTRY_BYTES));
  }

  write(path: string, content: Uint8Array | string): Promise<void> {
    const bytes = typeof content === "string" ? Buffer.from(content) : content;
    return this.send("write", { path, size: bytes.length }, Readable.from([bytes]));
  }

  unpack(folder: string, archive: Readable): Promise<void> {
    return this.send("unpack", { folder }, archive);
  }

  remove(path: string, { recursive } = { recursive: false }): Promise<void> {
    return this.access.call("change", (guest) =>
      acknowledged(new GuestCall(guest, "remove", { path, recursive }).endRequest()),
    );
  }

  private ask<Name extends Operation, T>(
    operation: Name,
    request: Requests[Name],
    read: (call: GuestCall<Name>) => Promise<T>,
  ): Promise<T> {
    return this.access.call("read", (guest) => read(new GuestCall(guest, operation, request).endRequest()));
  }

  private async send<Name extends Operation>(
    operation: Name,
    request: Requests[Name],
    content: Readable,
  ): Promise<void> {
    // Content that fails while the guest boots must not go unhandled. Reading it later throws the same error.
    content.on("error", () => {});
    try {
      await this.access.call("change", async (guest) =>
        acknowledged(await sendUpload(guest, operation, request, content)),
      );
    } finally {
      content.destroy();
    }
  }
}
