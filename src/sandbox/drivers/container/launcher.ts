import type { Guest } from "../../driver.ts";

/** What installing packages takes: owning, changing and running as the container's own files and users. */
export const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];

/** Starts containers of one image, within the limits. It knows nothing of disks or of the guest's code. */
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
  launch(command: string[]): Promise<Guest>;
  /** Removes the containers that dead processes left behind, and no others. */
  removeLeftovers(): Promise<void>;
}
