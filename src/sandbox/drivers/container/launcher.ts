import type { Readable, Writable } from "node:stream";

/** What installing packages takes: owning, changing and running as the container's own files and users. */
export const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];

/** Starts containers of one image, within the limits. It knows nothing of disks or of the guest. */
export interface Launcher {
  /** Rejects with a `failed_precondition` that names the cause and the fix when no container can start. */
  check(): Promise<void>;
  /**
   * Runs a command as root in a new container, which ends when the command does. The command exits at the end of its
   * input, and reaps orphans. The container has:
   *
   * - a writable root, and a `/run` in memory that is writable and allows programs;
   * - `CAPABILITIES` and no others, and no way to gain privileges;
   * - loopback as its only network, with low ports allowed and `GATEWAY_ADDRESS` as its nameserver;
   * - the host name `sandbox`, and nothing that logs its input or output.
   */
  launch(command: string[]): Promise<Container>;
  /** Removes the containers that dead processes left behind, and no others. */
  removeLeftovers(): Promise<void>;
}

export interface Container {
  /** Changes whenever the image's contents do, as a digest does. */
  image: string;
  /** No byte may be lost, from the first on. Either stream may be destroyed at any time. */
  stdin: Writable;
  /** Closes when the container ends. */
  stdout: Readable;
  /** Resolves when the container has ended, for whatever reason. Never rejects. */
  exited: Promise<void>;
  /** Why a container that has exited never answered, with what it printed. */
  startFailure(): Error;
  /** An idle container does not keep this process alive. */
  setIdle(idle: boolean): void;
  /** Kills and removes the container. Never rejects, and may be called again. */
  stop(): Promise<void>;
}
