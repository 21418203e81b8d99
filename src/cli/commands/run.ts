import { existsSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { textOf } from "../../protocol/conversation.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Interaction } from "../../protocol/interaction.ts";
import { DEFAULT_PROJECT } from "../../runtime/runtime.ts";
import type { Settings } from "../../settings/settings.ts";
import { EXIT, exitCodeOf } from "../exit-codes.ts";
import { checkExportFolder, type ExportResult, exportFiles } from "../export-files.ts";
import { FolderSession, type SessionOptions } from "../folder-session.ts";
import { shellWord, stopSignal } from "../process.ts";
import { warn } from "../progress.ts";
import { paint, plain, printJson, tell } from "../terminal.ts";

interface RunOptions extends SessionOptions {
  out?: string;
  overwrite?: boolean;
  json?: boolean;
}

export async function run(
  first: string | undefined,
  second: string | undefined,
  options: RunOptions,
  settings: Settings,
): Promise<number> {
  const { folder, task } = await folderAndTask(first, second);
  if (options.out) await checkExportFolder(options.out);
  const session = await FolderSession.open(folder, options, settings);
  const { environments } = session.runtime;
  try {
    const before = options.out && (await environments.checkpoint(session.environment));
    const interaction = await session.ask(task, stopSignal());
    const answer = answerOf(interaction);
    if (!options.json && answer) console.log(plain(answer));

    let files: ExportResult | undefined;
    if (options.out) {
      const changes = await environments.snapshot(DEFAULT_PROJECT, session.environment.id, before);
      files = await exportFiles(changes, options.out, { overwrite: options.overwrite ?? false });
      showFiles(files, options.out);
    }
    showEnding(interaction);
    if (options.json) printJson({ ...interaction, output_text: answer, files });
    return exitCodeOf(interaction.status) || (files?.kept.length ? EXIT.failed : EXIT.done);
  } finally {
    await session.runtime.close();
  }
}

async function folderAndTask(first?: string, second?: string): Promise<{ folder: string; task: string }> {
  const [folder = ".", task] = second === undefined ? [undefined, first] : [first, second];
  if (!task?.trim() || (second === undefined && existsSync(`${task}/.`))) {
    throw new BerthError(
      "invalid_request",
      `Give the agent a task: berth run ${first?.trim() ? shellWord(first) : "FOLDER"} "what to do"`,
    );
  }
  return { folder, task: task === "-" ? await text(process.stdin) : task };
}

/** The text after the last tool call. */
function answerOf({ steps = [] }: Interaction): string {
  const lastTool = steps.findLastIndex(({ type }) => type !== "model_output" && type !== "thought");
  const content = steps.slice(lastTool + 1).flatMap((step) => (step.type === "model_output" ? step.content : []));
  return textOf(content).trim();
}

function showFiles({ written, kept }: ExportResult, folder: string): void {
  for (const path of written) tell(`${paint("green", "saved")} ${plain(join(folder, path))}`);
  for (const { path, reason } of kept) warn(`${join(folder, path)} was not saved: ${reason}`);
  if (kept.length > 0) tell("The environment still has them. Next time, add --overwrite or choose another --out.");
  if (written.length + kept.length === 0) warn("The run made or changed no files outside the system folders.");
}

function showEnding({ status, errors = [], usage, environment_id }: Interaction): void {
  for (const { message } of errors) tell(`${paint("red", `${status}:`)} ${plain(message)}`);
  if (status === "incomplete") tell('Go on with: berth run FOLDER --continue "continue"');
  tell(paint("dim", `${status}, ${usage?.total_tokens.toLocaleString("en")} tokens, environment ${environment_id}`));
}
