import { printDiff, showUndo } from "./change-report.ts";
import type { FolderSession } from "./folder-session.ts";
import { tell } from "./terminal.ts";

const COMMAND = /^\s*\/(diff|undo|redo)\s*$/;

/** The commands of a chat that work on files. Each `/undo` goes one turn further back, and `/redo` forward again. */
export class ChatCommands {
  private undos: string[] = [];
  /** These are turns of this conversation. */
  private readonly own = new Set<string>();

  constructor(private readonly session: FolderSession) {}

  /** Resolves with false if the line is a message. */
  async run(line: string): Promise<boolean> {
    const command = COMMAND.exec(line)?.[1] as "diff" | "undo" | "redo" | undefined;
    if (command) await this[command]();
    // A new turn builds on the files as they are, so an earlier undo could only be taken back at its cost.
    else this.undos = [];
    return command !== undefined;
  }

  private async diff(): Promise<void> {
    const { runtime, environment } = this.session;
    const id = await this.lastChange();
    if (id) await printDiff(await runtime.checkpoints.diff(environment.project, id, {}));
  }

  private async undo(): Promise<void> {
    const { runtime, environment } = this.session;
    const id = await this.lastChange();
    if (!id) return;
    const undo = await runtime.undo(environment.project, id, 0);
    this.undos.push(undo.id);
    showUndo({ ...undo, later_interaction_ids: undo.later_interaction_ids.filter((id) => !this.own.has(id)) }, "/redo");
  }

  private async redo(): Promise<void> {
    const { runtime, environment } = this.session;
    const last = this.undos.at(-1);
    if (!last) return tell("There is no undo to take back.");
    showUndo(await runtime.undo(environment.project, last, 0), "/undo");
    this.undos.pop();
  }

  /** Finds the latest turn that changed a file, and is not undone. */
  private async lastChange(): Promise<string | undefined> {
    const { runtime, environment } = this.session;
    const standing = await runtime.checkpoints.notUndone(environment.id);
    for (let id = this.session.lastRunId; id; ) {
      const run = await runtime.interactions.find(environment.project, id);
      if (run.environmentId !== environment.id) break;
      this.own.add(id);
      if (standing.has(id) && (await runtime.checkpoints.summary(environment.project, id))?.first.length) return id;
      id = run.parentId ?? undefined;
    }
    tell("No turn has changed a file that is not undone already.");
    return undefined;
  }
}
