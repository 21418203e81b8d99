import type { ChildProcess } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { kill } from "../../../concurrency/processes.ts";
import type { Views } from "../../../guest/messages.ts";
import { BerthError } from "../../../protocol/errors.ts";
import type { Guest, Limits } from "../../driver.ts";
import type { Base } from "./base/bases.ts";
import { architecture, explainFailure, hostFacts } from "./host/requirements.ts";
import { touch } from "./host/system.ts";
import { Cgroups } from "./limits/cgroups.ts";
import { LimitWatch } from "./limits/limit-watch.ts";
import { DESCRIPTOR, type Filesystem, sandboxScript, viewsOf } from "./stages/inner-stage.ts";
import { runStage, spawnStage } from "./stages/outer-stage.ts";
import { seccompProgram } from "./stages/seccomp.ts";

const POLL_MS = { busy: 250, idle: 1000 };
const TOUCH_BASE_MS = 60 * 60 * 1000;
const MAX_PRINTED = 2000;

export interface Launch {
  folder: string;
  base: Base;
  guestPath: string;
  limits: Limits;
  filesystem: Filesystem;
  nodeArguments: string[];
  /** It is part of the exit. If it fails, what it leaves is swept later. */
  cleanUp(): Promise<void>;
}

/** One running sandbox, from the outside. */
export class LocalGuest implements Guest {
  readonly stdin: Socket;
  readonly stdout: Socket;
  readonly exited: Promise<void>;
  readonly image: string;
  readonly views: Views;
  private readonly child: ChildProcess;
  private readonly stderr: Socket;
  private readonly scriptPid: Promise<number | undefined>;
  private readonly watch: LimitWatch;
  private pollTimer?: NodeJS.Timeout;
  private printed = "";

  constructor(launch: Launch) {
    const { folder, limits, filesystem } = launch;
    this.image = launch.base.id;
    this.views = viewsOf(filesystem);
    const base = launch.base.folder;
    const { child, cgroups } = spawnSandbox(launch);
    this.child = child;
    const pipe = (descriptor: number): Socket => (child.stdio[descriptor] as Socket).on("error", () => {});
    [this.stdin, this.stdout, this.stderr] = [pipe(0), pipe(1), pipe(2)];
    pipe(DESCRIPTOR.seccomp).end(seccompProgram(architecture())).unref();
    this.scriptPid = text(pipe(DESCRIPTOR.info)).then(
      (info) => Number(/"child-pid": *(\d+)/.exec(info)?.[1]),
      () => undefined,
    );
    this.stderr.on("data", (chunk: Buffer) => {
      this.printed = (this.printed + chunk).slice(0, MAX_PRINTED);
    });

    // Files vanish while a sandbox runs, so errors are expected.
    const script = `du -sk ${filesystem.upper} 2>/dev/null || :`;
    const count = async (): Promise<number> =>
      1024 * (Number.parseInt(await runStage({ folder, base, script }), 10) || 0);
    this.watch = new LimitWatch(this.scriptPid, limits, cgroups, { folder, count });
    this.setIdle(false);
    const baseTimer = setInterval(() => touch(base), TOUCH_BASE_MS).unref();
    this.exited = new Promise((resolve) => child.on("exit", resolve).on("error", resolve)).then(async () => {
      clearInterval(baseTimer);
      clearInterval(this.pollTimer);
      await Promise.allSettled([this.watch.end(), finished(this.stderr.ref(), { writable: false })]);
      cgroups.remove();
      await launch.cleanUp().catch(() => {});
    });
  }

  get succeeded(): boolean {
    return this.child.exitCode === 0;
  }

  get countedBytes(): number {
    return this.watch.disk.usedBytes;
  }

  startFailure(): Error {
    return explainFailure(this.printed, hostFacts());
  }

  takeNotes(): string[] {
    return this.watch.takeNotes();
  }

  setIdle(idle: boolean): void {
    if (!this.isRunning) return;
    for (const handle of [this.child, this.stdin, this.stdout, this.stderr]) handle[idle ? "unref" : "ref"]();
    clearInterval(this.pollTimer);
    const poll = (): void => void this.watch.poll().catch(() => {});
    this.pollTimer = setInterval(poll, POLL_MS[idle ? "idle" : "busy"]).unref();
  }

  async stop(): Promise<void> {
    this.setIdle(false);
    // Killing bubblewrap itself would work too, but its exit would then come before the unmount.
    const pid = await this.scriptPid;
    if (pid && this.isRunning) kill(pid);
    await this.exited;
  }

  private get isRunning(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }
}

function spawnSandbox(launch: Launch): { child: ChildProcess; cgroups: Cgroups } {
  const guestScript = openGuestScript(launch.guestPath);
  let cgroups: Cgroups | undefined;
  try {
    cgroups = new Cgroups(launch.limits);
    const { folder: base, guestNode } = launch.base;
    const node = { arguments: launch.nodeArguments, onImage: guestNode !== undefined };
    const script = sandboxScript(launch.filesystem, node, launch.limits, cgroups.controllers);
    const child = spawnStage(
      {
        folder: launch.folder,
        base,
        guestNode,
        script,
        shownLayer: launch.filesystem.inspected ?? launch.filesystem.upper,
      },
      ["pipe", "pipe", "pipe", "pipe", guestScript, "pipe"],
      { cgroupFiles: cgroups.joinFiles, infoDescriptor: DESCRIPTOR.info },
    );
    if (child.pid === undefined) {
      child.on("error", () => {});
      throw new Error("The host has no process or file descriptor to spare for a sandbox.");
    }
    return { child, cgroups };
  } catch (error) {
    cgroups?.remove();
    throw error;
  } finally {
    closeSync(guestScript);
  }
}

/** Handed over open, because the sandbox's id may have no way to the file. */
function openGuestScript(path: string): number {
  try {
    return openSync(path, "r");
  } catch (cause) {
    const message = `No sandbox can start: ${path} cannot be read.\nRun \`npm run build\`, or install Berth again.`;
    throw new BerthError("failed_precondition", message, { cause });
  }
}
