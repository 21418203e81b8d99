import { PassThrough } from "node:stream";
import type { OpenShell, ShellEvent, ShellInput } from "../../protocol/environment-shell.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { Environments } from "./environments.ts";
import { newId } from "./loose-disks.ts";
import { runSession } from "./shell-session.ts";
import type { ShellSocket } from "./shell-socket.ts";

/** Shells in environments, and connections to their ports. Each takes its input in the process that opened it. */
export class Shells {
  private readonly inputs = new Map<string, PassThrough>();

  constructor(
    private readonly environments: Environments,
    private readonly socket: ShellSocket,
  ) {}

  /** The signal ends the shell and all that it started. */
  async open(project: string, id: string, request: OpenShell, signal: AbortSignal): Promise<AsyncIterable<ShellEvent>> {
    return this.events(await this.environments.get(project, id), request, signal);
  }

  /** Resolves once the shell has room for more. */
  async type(project: string, environment: string, shell: string, message: ShellInput): Promise<void> {
    const input = this.inputs.get(keyOf(await this.environments.get(project, environment), shell));
    if (!input) throw new BerthError("not_found", `There is no shell "${shell}". It may have ended.`);
    await new Promise<void>((resolve) => {
      const done = (): void => {
        input.off("close", done);
        resolve();
      };
      input.on("close", done).write(message, done);
    });
  }

  private async *events(
    record: EnvironmentRecord,
    request: OpenShell,
    signal: AbortSignal,
  ): AsyncGenerator<ShellEvent> {
    const id = newId();
    const input = new PassThrough({ objectMode: true, highWaterMark: 1 }).on("error", () => {});
    const end = (): void => {
      this.inputs.delete(keyOf(record, id));
      input.destroy();
    };
    // Not left to `finally` alone, which never runs if the reader just stops.
    signal.addEventListener("abort", end);
    try {
      signal.throwIfAborted();
      this.inputs.set(keyOf(record, id), input);
      const session = { record, request, input, signal };
      const owner = await this.environments.disks.otherOwnerOf(record.id);
      const joined = owner ? await this.socket.join(owner, session) : undefined;
      if (owner && !joined) yield { event_type: "waiting" };
      for await (const event of joined ?? runSession(this.environments, session)) {
        yield event.event_type === "opened" ? { ...event, id } : event;
      }
    } catch (error) {
      yield { event_type: "error", message: `The ${request.port ? "connection" : "shell"} ended. ${messageOf(error)}` };
    } finally {
      end();
    }
  }
}

function keyOf({ id }: EnvironmentRecord, shell: string): string {
  return `${id}/${shell}`;
}
