import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { finished } from "node:stream/promises";
import { setTimeout as pause } from "node:timers/promises";
import type { Guest } from "../../driver.ts";
import { docker, explainFailure } from "./docker-cli.ts";

const MAX_PRINTED = 2000;
const EXIT_WITHIN_MS = 10_000;

/**
 * One `docker run`. When this process dies, that client passes on the end of its input, the guest exits, and the
 * daemon removes the container.
 */
export class DockerContainer implements Guest {
  readonly stdin: Socket;
  readonly stdout: Socket;
  readonly exited: Promise<void>;
  private readonly client: ChildProcessWithoutNullStreams;
  private printed = "";
  private stopped?: Promise<void>;

  constructor(
    private readonly name: string,
    readonly image: string,
    args: string[],
  ) {
    const attached = ["--rm", "--interactive", "--sig-proxy=false", "--name", name];
    // In a session of its own, Ctrl-C does not reach it before the last save.
    this.client = spawn("docker", ["run", ...attached, ...args], { detached: true, windowsHide: true });
    const ended = new Promise((resolve) => this.client.on("exit", resolve).on("error", resolve));
    if (this.client.pid === undefined)
      throw new Error("The host has no process or file descriptor to spare for a sandbox.");
    this.stdin = this.client.stdin.on("error", () => {}) as Socket;
    this.stdout = this.client.stdout as Socket;
    this.client.stderr.on("data", (chunk: Buffer) => {
      this.printed = (this.printed + chunk).slice(0, MAX_PRINTED);
    });
    this.exited = Promise.allSettled([ended, finished(this.client.stderr, { writable: false })]).then(() => {});
  }

  startFailure(): Error {
    return explainFailure(this.printed);
  }

  setIdle(idle: boolean): void {
    if (this.stopped) return;
    for (const handle of [this.client, this.stdin, this.stdout, this.client.stderr as Socket])
      handle[idle ? "unref" : "ref"]();
  }

  stop(): Promise<void> {
    this.setIdle(false);
    this.stopped ??= this.remove();
    return this.stopped;
  }

  private async remove(): Promise<void> {
    // A container that does not exist yet will find its input ended, and remove itself.
    this.stdin.destroy();
    this.stdout.resume();
    await docker("rm", "--force", "--volumes", this.name).catch(() => {});
    await Promise.race([this.exited, pause(EXIT_WITHIN_MS, undefined, { ref: false })]);
    this.client.kill("SIGKILL");
    this.client.stderr.destroy();
  }
}
