import { PassThrough, type Readable } from "node:stream";
import {
  type OpenShell,
  type ShellEvent,
  type ShellInput,
  ShellOutputSchema,
} from "../../protocol/environment-shell.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { Environments } from "./environments.ts";
import { newId } from "./loose-disks.ts";
import { SHELL_RELAY } from "./shell-relay.ts";

const MAX_LINE_LENGTH = 256 * 1024;

/** Shells in environments. Each takes the environment's turn as a run does, and lives in the process that opened it. */
export class Shells {
  private readonly inputs = new Map<string, PassThrough>();

  constructor(private readonly environments: Environments) {}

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
      input.on("close", done).write(`${JSON.stringify(message)}\n`, done);
    });
  }

  private async *events(
    record: EnvironmentRecord,
    request: OpenShell,
    signal: AbortSignal,
  ): AsyncGenerator<ShellEvent> {
    const id = newId();
    const input = new PassThrough();
    let release = async (): Promise<void> => {};
    // Not left to `finally` alone, which never runs if the reader just stops.
    const end = (): Promise<void> => {
      this.inputs.delete(keyOf(record, id));
      input.destroy();
      return release();
    };
    try {
      if (this.environments.isOpen(record.id)) yield { event_type: "waiting" };
      const open = await this.environments.open(record, { signal });
      release = () => open.release();
      signal.addEventListener("abort", () => void end().catch(() => {}));
      signal.throwIfAborted();
      const argv = ["/usr/bin/python3", "-ISc", SHELL_RELAY, JSON.stringify(request)];
      const output = await (await open.sandbox).attach(argv, input);
      if (input.destroyed) output.destroy();
      input.on("close", () => output.destroy());
      this.inputs.set(keyOf(record, id), input);
      yield { event_type: "opened", id };
      let last: ShellEvent | undefined;
      for await (const line of linesOf(output)) {
        last = ShellOutputSchema.parse(JSON.parse(line));
        if (last.event_type !== "exit") yield last;
      }
      if (last?.event_type !== "exit") throw new Error("It was killed, or the sandbox has no /usr/bin/python3.");
      // Whoever sees the exit may use the environment at once.
      await end();
      yield last;
    } catch (error) {
      yield { event_type: "error", message: `The shell ended. ${messageOf(error)}` };
    } finally {
      await end();
    }
  }
}

function keyOf({ id }: EnvironmentRecord, shell: string): string {
  return `${id}/${shell}`;
}

async function* linesOf(output: Readable): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of output) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    if (rest.length > MAX_LINE_LENGTH) throw new Error("The sandbox gave an answer that makes no sense.");
    yield* lines.filter(Boolean);
  }
}
