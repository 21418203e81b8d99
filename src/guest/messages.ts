/**
 * What the host and the guest say to each other. A call is one HTTP/2 stream to `/OPERATION`. Its body is the request
 * as JSON, whose size is in a header, and then any upload. The answer is JSON, or a download.
 */

import type { Readable } from "node:stream";

export const REQUEST_SIZE_HEADER = "request-size";
/** Ends every answer, so that one cut short never looks whole. It is `OK`, or a `Failure` as base64 JSON. */
export const OUTCOME_TRAILER = "outcome";
export const OK = "ok";

/** What a stalled stream holds in memory. Larger windows were measured to be no quicker. */
export const STREAM_WINDOW_BYTES = 256 * 1024;
export const SESSION_WINDOW_BYTES = 16 * 1024 * 1024;
/**
 * In effect no limit. Node goes on counting what a reset stream had left to send, so a session would reach any real
 * one after enough abandoned downloads. Windows and the cap on connections bound the memory.
 */
export const MAX_SESSION_MEMORY_MB = 2 ** 31 - 1;

/** Not 127.0.0.1, whose ports belong to the agent's own servers. A driver names it in resolv.conf. */
export const GATEWAY_ADDRESS = "127.0.0.2";
/** The proxy's port is above those that the kernel hands out. */
export const LISTENERS = [
  { listener: "proxy", port: 63128 },
  { listener: "http", port: 80 },
  { listener: "https", port: 443 },
] as const;
/** A port of an internal host, which the guest listens on in that host's place. */
export interface Endpoint {
  host: string;
  port: number;
}
/** All but the first two are for programs that cannot be pointed at a PEM file. */
export const CERTIFICATE_FILES = {
  own: "/run/berth-ca/berth.pem",
  all: "/run/berth-ca/bundle.pem",
  java: "/run/berth-ca/bundle.jks",
  wget: "/run/berth-ca/wgetrc",
  apt: "/run/berth-ca/apt.conf",
  chromium: "/run/berth-ca/chromium.json",
};

export const AGENT_EMAIL = "agent@berth.invalid";

/** A stream to this path is no call: it carries the bytes of the connection that has waited longest. */
export const CONNECTION_PATH = "/connection";
/** The stream id of the `network` call that announced the connection. */
export const NETWORK_HEADER = "network";
/**
 * On a `network` call, both sides send 32-bit integers. A negative one resets the connection with that stream id.
 * Otherwise the host's is the id of a connection to close, and the guest's announces one by its index in
 * `LISTENERS`, followed by the call's `endpoints`.
 * The streams themselves always end in order: HTTP/2 takes a thousand quick resets, or as many frames for streams that
 * were reset, for an attack, and closes the session.
 */
const SIGNAL_BYTES = 4;
/** For each port, counting those that wait for the host. */
export const MAX_SOCKETS = 1024;

export function encodeSignal(signal: number): Buffer {
  const bytes = Buffer.alloc(SIGNAL_BYTES);
  bytes.writeInt32BE(signal);
  return bytes;
}

export function* readSignals(stream: Readable): Generator<number> {
  for (let bytes = stream.read(SIGNAL_BYTES); bytes?.length === SIGNAL_BYTES; bytes = stream.read(SIGNAL_BYTES)) {
    yield bytes.readInt32BE();
  }
}

/** Holds a copy of an exclusive command's files, with nothing beside them that could shadow an import. */
export const PRISTINE_ROOT = "/run/berth-pristine";

export interface Command {
  argv: string[];
  stdin?: string;
  env?: Record<string, string>;
  timeoutMs: number;
  /** For each of stdout and stderr. Longer output keeps its head and tail, and is saved whole in the sandbox. */
  maxOutputBytes: number;
  /**
   * Runs the command alone: other processes are stopped meanwhile, and other commands and writes wait. First each file
   * is put back exactly, both at its path and at `PRISTINE_ROOT` + its path, where nothing else is left.
   */
  exclusive?: { files: PinnedFile[] };
}

export interface Requests {
  hello: Record<string, never>;
  /** The host keeps its side of the stream open, and ends it to cancel the command. */
  exec: Command;
  /** The network lasts until the host ends its side. Until then, both sides send signals. */
  network: { certificates: string; endpoints: Endpoint[] };
  stat: { path: string };
  read: { path: string; offset?: number; length?: number };
  write: { path: string; size: number };
  list: { path: string; recursive: boolean; limit: number };
  remove: { path: string; recursive: boolean };
  unpack: { folder: string };
  /** Each member is a path below the folder, and whether it is a folder itself. */
  checkPlaces: { folder: string; members: [string, boolean][]; overwrite: boolean };
  export: { folder: string; recursive: boolean };
  /** `after` is an earlier answer's `next`. */
  browse: { path: string; recursive: boolean; limit: number; after?: string };
  /** The upload is the program's input, and the download its output. */
  attach: { argv: string[]; env?: Record<string, string> };
  /** Connects to a loopback port. The upload is what to send, and the download is lines of output, as a shell's. */
  dial: { port: number };

  /** Comes first, once. `views` are for a sandbox on overlayfs. */
  track: { limitBytes: number; limitProcesses: number; views?: Views };
  /** The upload is changes to make, as frames. */
  apply: Record<string, never>;
  /** Takes the files as they are now for the snapshot, which takes so much room. */
  accept: { usedBytes: number };
  /** The download is a `ScanSummary`, and then what has changed since the last `accept` or `confirm`, as frames. */
  changes: { endsProcesses: boolean };
  confirm: { usedBytes: number };
  /** Answers with the room that the files have gained since then. */
  growth: Record<string, never>;
}

/** The folders through which a set of layers is read. A sandbox has one overlay for /usr, and one for the rest. */
export interface View {
  root: string;
  usr: string;
}

/** `merged` is by default the sandbox itself. */
export interface Views {
  upper: View;
  lower: View;
  merged?: View;
}

export type Operation = keyof Requests;

export interface PinnedFile {
  /** Absolute, with no `.` or `..`. A link anywhere along it is replaced. */
  path: string;
  /** Base64. */
  content: string;
  mode: number;
}

export interface ExecAnswer {
  /** 128 plus the signal's number when a signal ended the command. */
  exitCode: number;
  timedOut: boolean;
  stdout: string;
  stderr: string;
  usage?: Usage;
}

export interface FileEntry {
  /** Absolute. */
  path: string;
  type: "file" | "directory" | "link" | "other";
  size: number;
  modifiedMs: number;
}

export interface BrowseAnswer {
  entries: FileEntry[];
  next?: string;
}

/** `mode` is that of the last file. */
export interface Replaced {
  bytes: number;
  mode?: number;
}

export const MAX_NAMED_PROCESSES = 10;

export interface ScanSummary {
  /** The command lines of some background processes, before any was ended. */
  processes: string[];
  /** No process was left that could write later. */
  isAlone: boolean;
  /** Nor does /run or /dev/shm hold anything, so a restart would lose nothing. */
  canRestart: boolean;
  /** How many paths the scan looked at, and the room that they take. */
  entries: number;
  room: number;
}

/** The numbers count how often each limit has been hit. */
export interface Usage {
  isOverDiskLimit: boolean;
  diskKills: number;
  processKills: number;
  memoryKills: number;
  refusedForks: number;
}

export interface Failure {
  /** An errno name. */
  code: string;
  message: string;
}
