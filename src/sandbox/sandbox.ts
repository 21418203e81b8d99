import type { Duplex, Readable } from "node:stream";
import type { BrowseAnswer, Command, Endpoint, ExecAnswer, FileEntry, Replaced, Requests } from "../guest/messages.ts";

export { type Command, type FileEntry, type PinnedFile, PRISTINE_ROOT } from "../guest/messages.ts";

export interface SandboxCommand extends Command {
  /** The model never sees the result, so the notes wait for the next command. */
  isUnseen?: boolean;
}

export interface CommandResult extends Omit<ExecAnswer, "usage"> {
  /** What the model should know besides, such as that the sandbox was restarted or a limit was hit. */
  notes: string[];
}

/** A running sandbox. Relative paths start at `/`. Every method rejects with a `SandboxError`. */
export interface Sandbox {
  /** Resolves when the command itself exits. A timeout or the signal ends every descendant too. */
  exec(command: SandboxCommand, signal?: AbortSignal): Promise<CommandResult>;
  /** Follows links. */
  stat(path: string): Promise<FileEntry>;
  read(path: string, range?: { offset?: number; length?: number }): Promise<Readable>;
  /** Creates parent folders. */
  write(path: string, content: Uint8Array | string): Promise<void>;
  list(path: string, options: { recursive: boolean; limit: number }): Promise<FileEntry[]>;
  remove(path: string, options?: { recursive: boolean }): Promise<void>;
  /** Extracts a tar into a folder, keeping modes, times and links, and replacing what is there. */
  unpack(folder: string, archive: Readable): Promise<void>;
  /** A tar of a folder, with members named `./a/b`. It has only files, folders and links that stay inside. */
  export(folder: string, options: { recursive: boolean }): Promise<Readable>;
  /** One page of a folder's files and folders, in an order that changes between pages do not shift. */
  browse(request: Requests["browse"]): Promise<BrowseAnswer>;
  /** Rejects unless an upload's members can all be put in place. Resolves with what they would replace. */
  checkPlaces(request: Requests["checkPlaces"]): Promise<Replaced>;
  /** Starts a program and resolves with its output. Ending the input, or destroying the output, kills it. */
  attach(argv: string[], input: Readable): Promise<Readable>;
  /** Connects to a loopback port, and resolves with lines of output, as a shell's. Destroying those hangs up. */
  dial(port: number, input: Readable): Promise<Readable>;
}

/** How a program came to the guest: by the proxy variables, or straight to a port after a DNS look-up. */
export type Listener = "proxy" | "http" | "https" | Endpoint;

/** A sandbox's only way out, for as long as one lease lasts. */
export interface SandboxNetwork {
  /** Set for every command. They win over the proxy and certificate variables that the guest sets. */
  variables: Record<string, string>;
  /** PEM certificates that programs should trust besides the public roots. Asked for once a guest runs. */
  certificates: () => Promise<string>;
  /** Programs that know no proxy can reach these, besides ports 80 and 443 of any host. */
  endpoints?: Endpoint[];
  /** The connection can be half closed. Destroying it with an error resets it, and without one closes it. */
  accept(connection: Duplex, listener: Listener): void;
}

/** `code` is an errno name such as `ENOENT`, or `GUEST_LOST` when the sandbox died during the call. */
export class SandboxError extends Error {
  override readonly name = "SandboxError";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function isGuestLost(error: unknown): boolean {
  return error instanceof SandboxError && error.code === "GUEST_LOST";
}
